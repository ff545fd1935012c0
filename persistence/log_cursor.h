#pragma once

#include "broker/base/buffer.h"
#include "persistence/log_format.h"
#include "persistence/manifest.h"

namespace millrace::persistence {

/// Reads a log's batches in order, from any position and while the log grows. It holds a megabyte, or one batch.
class LogCursor {
 public:
  struct Batch {
    BatchHeader header;
    View effects;  // Valid until the next call.
    uint64_t segment;
    size_t offset;
  };

  /// The era that holds the batch after `position`. Nothing unless all the log from there on is kept.
  static std::optional<Era> era_after(const Manifest& manifest, uint64_t position);

  /// Starts after `position`, which lies in `era` or at its start. No segment past `last_segment` has batches yet.
  LogCursor(Disk& disk, const Checkpoint& era, uint64_t position, uint64_t last_segment);

  /// That batch must have been written. Throws DamagedFolder or DiskError.
  Batch next();

 private:
  void open(uint64_t segment);
  std::optional<BatchHeader> first_header();
  View bytes_here(size_t size);
  std::optional<Batch> take();

  Disk& disk_;
  uint64_t position_;
  uint64_t segment_ = 0;
  std::unique_ptr<File> file_;
  uint64_t salt_ = 0;
  size_t offset_ = 0;
  Buffer loaded_;
  size_t loaded_from_ = 0;
};

/// Removes the batches after `position`, of which there must be one, from a folder that is not in use. If a crash
/// interrupts it, the log is a prefix of what it was.
void cut_log(Disk& disk, uint64_t position);

}  // namespace millrace::persistence
