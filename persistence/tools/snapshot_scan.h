#pragma once

#include <absl/container/flat_hash_set.h>

#include <bitset>

#include "persistence/snapshot.h"
#include "persistence/tools/folder_view.h"

namespace millrace::persistence {

using Databases = std::bitset<stored_database_count>;
/// Pages that have been found whole. Snapshots share most of theirs.
using CheckedPages = absl::flat_hash_set<uint64_t>;

struct SnapshotSurvey {
  /// Each names a file and an offset.
  std::set<Bytes> faults;
  std::set<uint32_t> damaged_extents;
  /// Those that may have had keys in a part of the index that cannot be read.
  Databases incomplete;
  size_t keys = 0;
  size_t pages = 0;
};

/// Reads the index and every page, going on past damage, and gives `visit` each key with whether its value is whole.
/// What can be mended is patched in the view. It holds the handles of one value's pages at a time.
SnapshotSurvey scan_snapshot(FolderView& folder, const Checkpoint& checkpoint, const Catalog& catalog,
                             PageSource& pages, CheckedPages& checked,
                             absl::FunctionRef<void(IndexEntry&, bool is_whole)> visit);

/// What an index says of itself, if that can be read.
std::optional<Checkpoint> checkpoint_in_index(Disk& folder, uint64_t number);

}  // namespace millrace::persistence
