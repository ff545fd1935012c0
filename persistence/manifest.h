#pragma once

#include <map>

#include "persistence/disk.h"

namespace millrace::persistence {

struct ExtentUse {
  uint64_t size = 0;
  uint64_t live = 0;  // The bytes that the snapshot refers to.

  void serialize(auto& archive) { archive(size, live); }
};

using Extents = std::map<uint32_t, ExtentUse>;

/// Says which files make up the data. Replacing it is what makes a compaction take effect.
struct Manifest {
  uint64_t snapshot = 0;  // The number of its index file, or 0 for none.
  uint64_t index_size = 0;
  Extents extents;
  /// The snapshot holds the batches up to `position`. The rest start in `first_segment`, which is 0 only while a new
  /// folder is being set up.
  uint64_t position = 0;
  uint64_t first_segment = 0;

  void serialize(auto& archive) { archive(snapshot, index_size, extents, position, first_segment); }

  size_t snapshot_size() const;
  /// Of its pages.
  size_t live_size() const;

  /// Reads the folder's manifest, or writes the first if it holds no data. Throws DamagedFolder if a file is missing.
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
