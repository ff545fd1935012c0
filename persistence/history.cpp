#include "persistence/history.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "persistence/format.h"

namespace millrace::persistence {
namespace {

constexpr size_t most_eras = 16;
constexpr size_t most_flush_eras = 4;
constexpr Millis time_between_looks_at_needs = 1000;

bool is_needed(const Era& era, const HistoryLimits& limits) { return era.end_position >= limits.needed_from; }

// The snapshots of the eras that are kept whatever their size. When flushes keep coming, as from a test suite that was
// pointed at the wrong broker, it is the first that took the data.
std::set<uint64_t> choose_flush_eras(const std::vector<Era>& history, Millis horizon) {
  std::vector<const Era*> eras;
  for (const Era& era : history) {
    if (era.flushed_at > horizon) eras.push_back(&era);
  }
  while (eras.size() > most_flush_eras) {
    eras.erase(std::ranges::min_element(eras.begin() + 1, eras.end() - 1, {},
                                        [](const Era* era) { return era->snapshot_size() + era->log_size; }));
  }
  std::set<uint64_t> snapshots;
  for (const Era* era : eras) snapshots.insert(era->snapshot);
  return snapshots;
}

}  // namespace

std::vector<Era> trim_history(Manifest& manifest, const HistoryLimits& limits, Millis now) {
  const Millis horizon = limits.time == 0 ? never : now - limits.time;
  const std::set<uint64_t> flush_eras = choose_flush_eras(manifest.history, horizon);
  Extents paid_for = manifest.extents;
  for (const Era& era : manifest.history) {
    if (flush_eras.contains(era.snapshot)) paid_for.insert(era.extents.begin(), era.extents.end());
  }

  std::vector<Era> kept;
  std::vector<Era> dropped;
  size_t size = 0;
  size_t count = 0;
  for (Era& era : manifest.history | std::views::reverse) {
    if (flush_eras.contains(era.snapshot)) {
      kept.push_back(std::move(era));
      continue;
    }
    size += era.index_size + era.log_size;
    for (const auto& extent : era.extents) size += paid_for.insert(extent).second ? extent.second.size : 0;
    const bool fits = size <= limits.size && ++count <= most_eras && era.end_time > horizon;
    (fits || is_needed(era, limits) ? kept : dropped).push_back(std::move(era));
  }
  std::ranges::reverse(kept);
  manifest.history = std::move(kept);
  return dropped;
}

Millis next_history_expiry(const Manifest& manifest, const HistoryLimits& limits, Millis now) {
  Millis first = never;
  for (const Era& era : manifest.history) {
    if (is_needed(era, limits)) return now + time_between_looks_at_needs;
    first = std::min(first, (era.flushed_at + limits.time > now ? era.flushed_at : era.end_time) + limits.time);
  }
  return first;
}

void sync_newest_era(Disk& disk, const Manifest& manifest) {
  if (manifest.history.empty() || manifest.history.back().end_segment != manifest.first_segment) return;
  for (uint64_t number = manifest.history.back().first_segment; number < manifest.first_segment; ++number) {
    disk.open(segment_file.name(number), OpenMode::write)->sync();
  }
}

std::vector<uint64_t> remove_eras(Disk& disk, const std::vector<Era>& eras, size_t spares_wanted) {
  std::optional<FolderListing> folder;
  const auto discard = [&](const Bytes& name) {
    try {
      if (!folder) folder.emplace(disk);
      if (folder->has(name)) disk.remove(name);
    } catch (const DiskError& error) {
      spdlog::warn("A file that is no longer needed stays until the next start: {}", error.what());
    }
  };
  std::vector<uint64_t> spares;
  for (const Era& era : eras) {
    if (era.snapshot > 0) discard(index_file.name(era.snapshot));
    for (uint64_t number = era.first_segment; number < era.end_segment; ++number) {
      spares.size() < spares_wanted ? spares.push_back(number) : discard(segment_file.name(number));
    }
  }
  return spares;
}

}  // namespace millrace::persistence
