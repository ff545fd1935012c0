#pragma once

#include <atomic>
#include <optional>

#include "broker/base/random.h"
#include "persistence/disk.h"
#include "persistence/options.h"

namespace millrace::persistence {

/// A segment that is named and has its header on disk, ready for batches.
struct Segment {
  std::shared_ptr<File> file;
  uint64_t number = 0;
  uint64_t salt = 0;
  size_t capacity = 0;   // Writes past it are allowed, but slower.
  size_t allocated = 0;  // Writes up to here are known to find room.
};

/// Prepares the log's next segment in the background.
///
/// A synced write over blocks that are already written costs a third of one that extends the file, since the
/// filesystem has nothing to record. So segments are filled with zeros ahead of use, and used again once compacted.
///
/// A segment is handed out only when the one after it exists. So the last segment is always empty, and recovery can
/// tell when the end of the log is missing.
class SegmentSupply {
 public:
  SegmentSupply(Disk& disk, const StorageOptions& options, uint64_t first_number, uint64_t seed);
  ~SegmentSupply();

  bool is_ready() const;
  /// If the next segment is not ready, this cuts its filling short and waits for it. After a DiskFull it can be
  /// called again.
  Segment take();

  /// How many more compacted segments it has a use for.
  size_t spares_wanted() const;
  void add_spare(uint64_t number) { spares_.push_back(number); }
  /// Has it want this many in all, in any mode, or with nothing the usual number.
  void want_spares(std::optional<size_t> count) { spares_asked_ = count; }
  /// Removes those beyond `count`.
  void trim_spares(size_t count);

 private:
  void start_next();
  void start_preparing();
  Segment prepare(const Bytes& draft, uint64_t number, uint64_t salt);
  void hold_blocks(Segment& segment) const;
  size_t fill(File& file);

  Disk& disk_;
  StorageOptions options_;
  Random random_;
  uint64_t next_number_;
  std::vector<uint64_t> spares_;
  std::optional<size_t> spares_asked_;
  Bytes draft_;  // The file that is becoming the next segment.
  std::atomic<bool> hurry_ = true;
  Segment successor_;
  std::future<Segment> next_;
};

}  // namespace millrace::persistence
