#pragma once

#include <atomic>
#include <map>

#include "broker/store/extent.h"
#include "persistence/framed_file.h"

// An extent has one frame for each page. Each of these classes is for one thread at a time.
namespace millrace::persistence {

using ExtentSizes = std::map<uint32_t, uint64_t>;

class ExtentWriter {
 public:
  /// It starts a new extent, with the next of `numbers`, whenever one has reached `extent_size`.
  ExtentWriter(Disk& disk, std::atomic<uint32_t>& numbers, size_t extent_size)
      : disk_{disk}, numbers_{numbers}, extent_size_{extent_size} {}

  /// The address is of no use before the next `sync` or `close`.
  Address add(View first, View second = {});
  void sync();
  /// Syncs, and has later pages go to a new extent.
  void close();
  /// After a DiskError: what was added since the last sync is lost, and later pages go to a new extent.
  void abandon() { file_.reset(); }

  /// Zero if there is none.
  uint32_t open_extent() const { return file_ ? number_ : 0; }
  /// Of each extent that has been started or added to since `forget_sizes`.
  const ExtentSizes& sizes() const { return sizes_; }
  void forget_sizes() { sizes_.clear(); }

 private:
  Disk& disk_;
  std::atomic<uint32_t>& numbers_;
  size_t extent_size_;
  std::optional<FrameWriter> file_;
  uint32_t number_ = 0;
  ExtentSizes sizes_;
};

/// Reads pages. It can also tell where they are being taken in the order in which they lie, as the hashes of a queue's
/// jobs are, and have the system read ahead there.
class ExtentReader {
 public:
  explicit ExtentReader(Disk& disk) : disk_{disk} {}

  static constexpr size_t read_ahead_size = 8 * mib;

  /// Throws DamagedFolder unless the image is whole.
  void read(Address address, std::span<char> image) { open(address.extent).read(address.offset, image); }
  /// Returns whether it has begun to read ahead from there.
  bool note_read(Address address);
  void read_ahead(uint32_t extent, size_t offset, size_t size) { open(extent).read_ahead(offset, size); }
  /// A file that is removed keeps its space while it is open.
  void close(uint32_t extent) { files_.erase(extent); }

 private:
  /// A part of an extent in which a page has been read lately.
  struct Zone {
    uint32_t extent = 0;
    size_t index = 0;
    int reads = 0;  // In a row, each near the last.
    size_t last_offset = 0;
  };

  struct OpenFile {
    FrameReader frames;
    uint64_t used_at = 0;

    explicit OpenFile(Disk& disk, uint32_t extent) : frames{disk, extent_file.name(extent), extent_file} {}
  };

  FrameReader& open(uint32_t extent);
  Zone* find_zone(uint32_t extent, size_t index);

  Disk& disk_;
  std::map<uint32_t, OpenFile> files_;
  uint64_t uses_ = 0;
  std::array<Zone, 32> zones_{};
  size_t next_zone_ = 0;
};

}  // namespace millrace::persistence
