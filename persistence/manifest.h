#pragma once

#include <map>

#include "broker/base/clock.h"
#include "persistence/disk.h"

namespace millrace::persistence {

struct ExtentUse {
  uint64_t size = 0;
  uint64_t live = 0;  // The bytes that the snapshot refers to.

  void serialize(auto& archive) { archive(size, live); }
};

using Extents = std::map<uint32_t, ExtentUse>;

/// A snapshot, and its place in the log.
struct Checkpoint {
  uint64_t snapshot = 0;  // The number of its index file, or 0 for none.
  uint64_t index_size = 0;
  Extents extents;
  /// The snapshot holds the batches up to `position`. The rest start in `first_segment`, which is 0 only while a new
  /// folder is being set up.
  uint64_t position = 0;
  uint64_t first_segment = 0;
  Millis time = 0;

  void serialize(auto& archive) { archive(snapshot, index_size, extents, position, first_segment, time); }

  size_t snapshot_size() const;
  /// Of its pages.
  size_t live_size() const;
  /// Its index and extents.
  std::vector<Bytes> snapshot_files() const;
};

/// A snapshot and the log from there to the next one: all that it takes to restore any point in between.
struct Era : Checkpoint {
  static constexpr uint64_t open_end = UINT64_MAX;

  /// Those of the next snapshot. The present era has none.
  uint64_t end_position = open_end;
  uint64_t end_segment = open_end;
  Millis end_time = never;
  uint64_t log_size = 0;
  Millis flushed_at = 0;  // When it last had a FLUSHALL or FLUSHDB, if it did.

  void serialize(auto& archive) {
    Checkpoint::serialize(archive);
    archive(end_position, end_segment, end_time, log_size, flushed_at);
  }

  bool has_ended() const { return end_position != open_end; }
};

/// Says which files make up the data. Replacing it is what makes a compaction take effect.
struct Manifest : Checkpoint {
  /// Oldest first, perhaps with gaps. An era is given up by removing its files, which needs no room on the disk.
  std::vector<Era> history;

  void serialize(auto& archive) {
    Checkpoint::serialize(archive);
    archive(history);
  }

  /// The history, and then the present.
  std::vector<Era> eras() const;
  /// The extents that only the history needs.
  Extents history_extents() const;
  size_t history_size() const;

  /// Reads the folder's manifest, without the eras whose files have gone. Throws DamagedFolder.
  static Manifest read(Disk& disk);
  /// The same, but it writes the first if the folder holds no data, and refuses one that lacks a file.
  static Manifest open(Disk& disk);
  /// Replacing the one on disk takes two steps. Only the second changes what recovery sees, and it is atomic.
  void write_draft(Disk& disk) const;
  static void adopt_draft(Disk& disk);
  void write(Disk& disk) const {
    write_draft(disk);
    adopt_draft(disk);
  }
};

}  // namespace millrace::persistence
