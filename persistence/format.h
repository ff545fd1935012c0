#pragma once

#include <array>
#include <optional>

#include "persistence/disk.h"

// What all the files of a data folder share. docs/storage.md describes the format.
namespace millrace::persistence {

constexpr uint32_t format_version = 1;

/// The data folder cannot be used as it is. The message names the file, the place and the way out.
struct DamagedFolder : std::runtime_error {
  DamagedFolder(const Bytes& found, View way_out) : runtime_error{found + Bytes{way_out}}, fault_size_{found.size()} {}

  /// The message without the way out.
  View fault() const { return {what(), fault_size_}; }

 private:
  size_t fault_size_;
};

/// Unless the version's field is what was damaged.
struct OtherFormat : DamagedFolder {
  using DamagedFolder::DamagedFolder;
};

Bytes describe_damage(const Disk& disk, const Bytes& name, size_t offset, View fault);
[[noreturn]] void report_damage(const Disk& disk, const Bytes& name, size_t offset, View fault);
[[noreturn]] void report_missing(const Disk& disk, const Bytes& name);

/// The names in a folder at one instant.
class FolderListing {
 public:
  explicit FolderListing(Disk& disk);
  bool has(const Bytes& name) const;

 private:
  std::vector<Bytes> names_;
};

/// A kind of file. Most are a series, named by the prefix and a number.
struct FileKind {
  View prefix;
  std::array<char, 4> tag;

  Bytes name(uint64_t number) const;
  /// The numbers of the files of this kind, in order.
  std::vector<uint64_t> list(Disk& disk) const;
};

constexpr FileKind manifest_file{"manifest", {'M', 'A', 'N', 'I'}};
constexpr FileKind segment_file{"log-", {'L', 'O', 'G', ' '}};
constexpr FileKind index_file{"index-", {'I', 'N', 'D', 'X'}};
constexpr FileKind extent_file{"extent-", {'E', 'X', 'T', 'N'}};
/// Says which node the folder is. Only a broker that has had to do with other nodes has one.
constexpr FileKind node_file{"node", {'N', 'O', 'D', 'E'}};
/// Starts the name of a file that holds a torn tail of the log.
constexpr View torn_prefix = "torn-";

/// The first bytes of every file.
struct FileHeader {
  std::array<char, 8> magic{'M', 'I', 'L', 'L', 'R', 'A', 'C', 'E'};
  std::array<char, 4> tag{};
  uint32_t version = format_version;

  /// Throws DamagedFolder unless `start` begins a file of this kind that this version can read.
  static void check(const Disk& disk, const Bytes& name, View start, const FileKind& kind);
};

}  // namespace millrace::persistence
