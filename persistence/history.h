#pragma once

#include "persistence/manifest.h"
#include "persistence/options.h"

// Which eras are kept. docs/recovery.md states the rules for users.
namespace millrace::persistence {

/// Takes out of the manifest's history the eras that are too old, too large or too many, and returns them.
std::vector<Era> trim_history(Manifest& manifest, const HistoryLimits& limits, Millis now);

/// When `trim_history` may next have an era to take out, or `never`.
Millis next_history_expiry(const Manifest& manifest, const HistoryLimits& limits, Millis now);

/// The log of the era that has just ended must last as surely as the manifest that names it.
void sync_newest_era(Disk& disk, const Manifest& manifest);

/// Removes their indexes and log segments, but for some segments to be used again, which it returns. Ask for those only
/// if the manifest on disk no longer names the eras. A file that cannot be removed stays until the next start.
std::vector<uint64_t> remove_eras(Disk& disk, const std::vector<Era>& eras, size_t spares_wanted = 0);

}  // namespace millrace::persistence
