#pragma once

#include "broker/base/buffer.h"
#include "persistence/format.h"

// The manifest, indexes and extents are written once, from front to back: a FileHeader and then frames, each with its
// size and a checksum.
namespace millrace::persistence {

/// Whether these bytes, a header and contents, are the frame that was written at `offset`.
bool is_whole_frame(View bytes, size_t offset);

class FrameWriter {
 public:
  static constexpr size_t overhead = 16;  // For each frame.

  FrameWriter(Disk& disk, const Bytes& name, const FileKind& kind);

  size_t size() const { return flushed_ + pending_.size(); }
  /// Adds a frame made of two pieces, and returns its offset.
  size_t add(View first, View second = {});
  /// Returns once the file's contents, though not its name, would survive a loss of power.
  void finish();
  /// The same, but more frames may follow. They start in a new block, so these are never written again.
  void sync();

 private:
  void flush_blocks();
  void flush_all();

  std::unique_ptr<File> file_;
  Buffer pending_{block_size};
  size_t flushed_ = 0;
};

class FrameReader {
 public:
  FrameReader(Disk& disk, Bytes name, const FileKind& kind);

  /// The next frame, valid until the next call. Throws DamagedFolder unless it is whole.
  View next();
  /// The same for the frame at `offset`, which must have just the size of `contents`. The file may have grown.
  void read(size_t offset, std::span<char> contents);
  void read_ahead(size_t offset, size_t size) { file_->read_ahead(offset, size); }
  /// Blames the frame last read.
  [[noreturn]] void reject(View fault) const { report_damage(disk_, name_, last_, fault); }

 private:
  void fill(size_t offset, std::span<char> bytes);

  Disk& disk_;
  Bytes name_;
  std::unique_ptr<File> file_;
  Buffer frame_;
  size_t last_ = 0;
  size_t next_ = sizeof(FileHeader);
};

}  // namespace millrace::persistence
