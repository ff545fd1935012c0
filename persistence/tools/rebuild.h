#pragma once

#include "persistence/spiller.h"
#include "persistence/tools/log_walk.h"
#include "persistence/tools/lost_keys.h"
#include "persistence/tools/tools.h"

namespace millrace::persistence {

/// What comes of recovering from an era's snapshot and log.
struct Examination {
  Era era;
  SnapshotSurvey snapshot;
  LogSurvey log;
  std::vector<std::pair<int, Bytes>> lost_keys;
  Databases incomplete;  // They have lost keys whose names are not known.

  bool is_sound() const { return snapshot.faults.empty() && log.faults.empty(); }
  bool loses_keys() const { return incomplete.any() || !lost_keys.empty(); }
};

/// Tries the recovery and keeps nothing of it. It loads only the keys that the log names.
Examination examine(const Workbench& bench, FolderView& folder, const Era& era, CheckedPages& checked);

/// Recovers what was found to be sound, and writes it as a snapshot with the number and log of `place`.
Checkpoint rebuild_snapshot(const Workbench& bench, FolderView& folder, const Examination& found,
                            const Checkpoint& place);

/// Only reads the index and pages.
SnapshotSurvey verify_snapshot(const Workbench& bench, Disk& folder, const Checkpoint& checkpoint,
                               CheckedPages& checked);

}  // namespace millrace::persistence
