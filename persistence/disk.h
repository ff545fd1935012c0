#pragma once

#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

#include "broker/base/bytes.h"

namespace millrace::persistence {

/// The unit of direct I/O, and the most that a torn write is assumed to damage.
constexpr size_t block_size = 4 * kib;

/// An operation on the disk failed. The message names the file and the cause.
struct DiskError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// There was no room. Unlike any other failure, it leaves nothing in doubt, so the operation may be tried again.
struct DiskFull : DiskError {
  using DiskError::DiskError;
};

/// The room that was lacking was in the table of open files, so freeing space would not help.
struct OutOfDescriptors : DiskFull {
  using DiskFull::DiskFull;
};

class File {
 public:
  virtual ~File() = default;

  virtual size_t size() = 0;
  /// Returns how many bytes it read: fewer than asked only at the end of the file.
  virtual size_t read(size_t offset, std::span<char> bytes) = 0;
  /// A hint that these bytes will soon be read. It does not wait for them.
  virtual void read_ahead(size_t /*offset*/, size_t /*size*/) {}
  virtual void write(size_t offset, View bytes) = 0;
  /// Returns once these bytes would survive a loss of power.
  virtual void write_synced(size_t offset, View bytes) = 0;
  /// Holds blocks for these bytes, so that writing them cannot find the disk full. The size stays as it is, and
  /// `truncate` gives back the blocks past the end.
  virtual void allocate(size_t /*offset*/, size_t /*size*/) {}
  virtual void truncate(size_t size) = 0;
  /// May be called while another thread writes.
  virtual void sync() = 0;
};

enum class OpenMode : uint8_t {
  read,
  /// These create the file if it is missing.
  write,
  /// Writes bypass the page cache where they can. Their offsets, sizes and addresses are multiples of `block_size`.
  write_direct,
};

/// The seam for files: the data folder, which has no subfolders. Any thread may use it.
class Disk {
 public:
  virtual ~Disk() = default;

  virtual std::unique_ptr<File> open(const Bytes& name, OpenMode mode) = 0;
  virtual std::vector<Bytes> list() = 0;
  virtual void rename(const Bytes& from, const Bytes& to) = 0;
  virtual void remove(const Bytes& name) = 0;
  /// Makes the names created, changed and removed so far survive a loss of power.
  virtual void sync_names() = 0;
  virtual size_t free_space() = 0;
  /// For messages.
  virtual Bytes path_of(const Bytes& name) const = 0;
};

/// Creates the folder if need be, and locks it against other processes for as long as the Disk lives.
std::unique_ptr<Disk> open_folder(const Bytes& path);

/// Only for reading, and so with no lock: a server may be using the folder.
std::unique_ptr<Disk> view_folder(const Bytes& path);

}  // namespace millrace::persistence
