#pragma once

#include "broker/base/buffer.h"
#include "broker/base/random.h"
#include "persistence/log_format.h"
#include "persistence/manifest.h"

namespace millrace::persistence {

/// Writes batches into new segments, with none of the padding and spare room of a log that is in use.
class LogCopy {
 public:
  LogCopy(Disk& disk, const Checkpoint& start, uint64_t seed);

  /// The batch takes the next position. Segments must not go back.
  void add(uint64_t segment, Millis time, View effects);
  /// Ends the log of an era of history, whose last segment is the one before `end_segment`.
  void finish_before(uint64_t end_segment);
  /// Ends it as a clean shutdown would, so that no damage can pass for a tear.
  void seal();

  uint64_t position() const { return position_; }
  Millis time() const { return time_; }
  size_t size() const { return size_; }

 private:
  void move_to(uint64_t segment);
  void flush();

  Disk& disk_;
  Random random_;
  uint64_t position_;
  Millis time_;
  uint64_t segment_;
  uint64_t salt_ = 0;
  bool is_sealed_ = true;
  std::unique_ptr<File> file_;
  Buffer pending_;
  size_t flushed_ = 0;
  size_t size_ = 0;
};

}  // namespace millrace::persistence
