#pragma once

#include <functional>
#include <future>

#include "broker/base/bytes.h"

namespace millrace::persistence {

/// What a reply waits for.
enum class Durability : uint8_t {
  synced,         // The batch is on the disk.
  every_second,   // The batch is with the kernel, and is synced within about a second.
  kernel,         // The batch is with the kernel, which writes it when it likes.
  snapshot_only,  // Nothing is logged. The data is saved by a clean shutdown or a compaction on request.
};

struct HistoryLimits {
  int64_t time = 0;  // In milliseconds. Zero keeps none.
  size_t size = 0;
  /// Whatever the two above say, the eras that reach this position are kept: a follower has yet to read them.
  uint64_t needed_from = UINT64_MAX;
};

struct StorageOptions {
  Durability durability = Durability::synced;
  /// Automatic compaction does not start while the log is smaller.
  size_t compaction_floor = 128 * mib;
  /// Of the log's segments, and of extents.
  size_t segment_size = 32 * mib;
  HistoryLimits history;
  /// Pages are spilled to keep `memory_in_use` below this. Zero is no limit.
  size_t max_memory = 0;
  /// The seam for memory: all that the process has allocated. It is called for each batch.
  std::function<size_t()> memory_in_use;
  /// Called again and again during recovery.
  std::function<void()> on_progress = [] {};
  std::launch background = std::launch::async;
};

}  // namespace millrace::persistence
