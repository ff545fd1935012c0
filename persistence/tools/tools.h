#pragma once

#include <functional>
#include <optional>

#include "broker/base/clock.h"
#include "persistence/disk.h"

namespace millrace {
class Catalog;
}

// The work of the subcommands on data folders, which docs/recovery.md describes. Each throws a std::runtime_error whose
// message is ready to show, and logs its progress. Only `repair_folder` needs the folder's broker to be stopped.
namespace millrace::persistence {

struct Workbench {
  const Catalog& catalog;
  const Clock& clock;
  uint64_t seed;
  /// Takes what there is to say, a line at a time.
  std::function<void(View)> print;
};

/// Returns whether the folder is sound. Pages that the replay cannot keep in memory go to `scratch`.
bool check_folder(const Workbench& bench, Disk& folder, Disk& scratch);

/// Checks the folder, and if it is damaged calls `keep_originals` and makes it sound.
void repair_folder(const Workbench& bench, Disk& folder, Disk& scratch, const std::function<void()>& keep_originals);

/// A place in the log, by either measure. Both ends of a range are part of it.
struct LogPoint {
  uint64_t position;
  Millis time;

  static constexpr LogPoint start() { return {0, INT64_MIN}; }
  static constexpr LogPoint end() { return {UINT64_MAX, never}; }
};

struct LogFilter {
  LogPoint from = LogPoint::start();
  LogPoint to = LogPoint::end();
  /// A name, or a pattern as for KEYS.
  std::optional<Bytes> key;
  bool only_flushes = false;
  size_t most_bytes = 128;  // Of each field.
};

/// Returns whether it met no damage.
bool print_log(const Workbench& bench, Disk& folder, const LogFilter& filter);

/// These fill `copy`, which must be empty, and leave it so if they fail.
void back_up(const Workbench& bench, Disk& folder, Disk& copy);

struct RestorePoint {
  LogPoint limit = LogPoint::end();
  /// Goes further back, to just before the last flush within the limit.
  bool before_flush = false;
};

void restore_folder(const Workbench& bench, Disk& folder, Disk& copy, const RestorePoint& point);

}  // namespace millrace::persistence
