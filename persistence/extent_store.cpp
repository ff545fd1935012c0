#include "persistence/extent_store.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "broker/store/archive.h"
#include "broker/store/page_pool.h"
#include "persistence/task.h"

namespace millrace::persistence {
namespace {

constexpr std::chrono::milliseconds sweep_interval{100};
constexpr std::chrono::milliseconds pace_interval{500};
// Extents are rewritten once they take more than `most_overhead` times their live bytes, until each takes less than
// `overhead_to_rewrite`. The gap keeps one compaction from calling for the next.
constexpr double most_overhead = 1.4;
constexpr double overhead_to_rewrite = 1.3;
constexpr double overhead_to_rewrite_when_short = 1.05;
// Each snapshot ends an extent. Folding the small ones in keeps their number in line with the data.
constexpr size_t smallest_share_of_full_size = 32;
constexpr size_t most_small_extents = 4;
// The copies take space before the originals go, so one snapshot moves only this share of the data, or a few extents.
constexpr size_t moved_share = 16;
constexpr size_t extents_moved_at_least = 4;

size_t times(size_t bytes, double factor) { return static_cast<size_t>(static_cast<double>(bytes) * factor); }

}  // namespace

ExtentStore::ExtentStore(Disk& disk, const Clock& clock, const StorageOptions& options, const Manifest& manifest)
    : disk_{disk}, clock_{clock}, options_{options}, swept_at_{clock.monotonic() - sweep_interval} {
  ExtentSizes sizes;
  // Those that the manifest does not name were spilled to since, and the log has all that they hold.
  for (const uint64_t number : extent_file.list(disk)) sizes[static_cast<uint32_t>(number)] = 0;
  for (const auto& [number, use] : manifest.extents) sizes[number] = use.size;
  for (const auto& [number, use] : manifest.history_extents()) sizes[number] = use.size;
  if (!sizes.empty()) next_number_ = sizes.rbegin()->first + 1;
  note(sizes);
  keep_for(manifest);
}

void ExtentStore::load_all() {
  loads_pages_ = true;
  for (const uint32_t number : kept_) reader_.read_ahead(number, 0, extents_.at(number).size);
}

Ref<Extent> ExtentStore::extent(uint32_t number) {
  const auto known = extents_.find(number);
  if (known == extents_.end()) throw CorruptData{"unknown extent " + std::to_string(number)};
  return known->second.pages;
}

void ExtentStore::read_ahead(Address address, size_t size) try {
  reader_.read_ahead(address.extent, address.offset, size + FrameWriter::overhead);
} catch (const std::runtime_error& error) {
  // Only the fetch of one of its pages needs the file, and will report this.
  spdlog::debug("Cannot read ahead: {}", error.what());
}

void ExtentStore::note_unforeseen(Address address) {
  if (!reader_.note_read(address)) return;
  // The pages go on in the next extent.
  const auto next = extents_.upper_bound(address.extent);
  const size_t reach = address.offset + ExtentReader::read_ahead_size;
  const size_t end = std::prev(next)->second.size;
  if (reach > end && next != extents_.end() && next->second.live() > 0) read_ahead({next->first, 0}, reach - end);
}

void ExtentStore::note(const ExtentSizes& sizes) {
  for (const auto& [number, size] : sizes) {
    Known& known = extents_[number];
    if (!known.pages) known.pages = make_node<Extent>(*this, number);
    const size_t growth = size - std::exchange(known.size, size);
    size_ += growth;
    live_ += growth;
  }
  stored_at_sweep_ = SIZE_MAX;
}

void ExtentStore::keep_for(const Manifest& manifest) {
  kept_.clear();
  for (const auto& [number, use] : manifest.extents) kept_.insert(number);
  history_ = manifest.history_extents();
  history_size_ = 0;
  for (const auto& [number, use] : history_) history_size_ += use.size;
  // Until the next sweep has counted, take the compaction to have left nothing to gain.
  live_ = size_;
  dead_ = 0;
  stored_at_sweep_ = SIZE_MAX;
  swept_at_ = clock_.monotonic() - sweep_interval;
}

ExtentSizes ExtentStore::sizes() const {
  ExtentSizes sizes;
  for (const auto& [number, known] : extents_) sizes.emplace_hint(sizes.end(), number, known.size);
  return sizes;
}

size_t ExtentStore::excess() const {
  if (is_draining_) return dead_ > live_ / 4 ? dead_ : 0;
  // A page that has changed will take its space again.
  const size_t allowed = times(live_ + PagePool::of_thread().changed_bytes(), most_overhead) + options_.segment_size;
  return size_ - std::min(size_, history_size_ + allowed);
}

std::set<uint32_t> ExtentStore::choose_sparse() const {
  std::multimap<double, uint32_t> by_density;
  size_t live = 0;
  size_t size = 0;
  size_t small = 0;
  const auto is_small = [&](const Known& known) {
    return known.size <= options_.segment_size / smallest_share_of_full_size;
  };
  for (const auto& [number, known] : extents_) {
    if (known.live() == 0 || number == open_) continue;
    small += is_small(known) ? 1 : 0;
    live += known.live();
    size += known.size;
    by_density.emplace(static_cast<double>(known.live()) / static_cast<double>(known.size), number);
  }
  // While there is little to gain, a half-consumed extent is left to die by itself.
  const double overhead = room_for_copies_ ? overhead_to_rewrite_when_short : overhead_to_rewrite;
  const bool is_wasteful =
      room_for_copies_ || (!is_draining_ && size > times(live, overhead_to_rewrite) + options_.segment_size);
  std::set<uint32_t> sparse;
  size_t moved = 0;
  for (const auto& [density, number] : by_density) {
    if (moved > std::max(live / moved_share, extents_moved_at_least * options_.segment_size)) break;
    const Known& known = extents_.at(number);
    const bool is_folded = small > most_small_extents && is_small(known);
    if (!is_folded && !(is_wasteful && density * overhead < 1)) continue;
    if (moved + known.live() > room_for_copies_.value_or(SIZE_MAX)) continue;
    sparse.insert(number);
    moved += known.live();
  }
  return sparse;
}

void ExtentStore::maintain() {
  if (is_done(removal_)) removal_.get();
  if (const auto due = next_maintenance(); due && !removal_.valid() && *due <= clock_.monotonic()) sweep();
}

std::optional<Instant> ExtentStore::next_maintenance() const {
  if (removal_.valid()) return clock_.monotonic() + task_poll_interval;
  if (stored_at_sweep_ == PagePool::of_thread().stored_bytes() && !is_draining_) return std::nullopt;
  return swept_at_ + sweep_interval;
}

void ExtentStore::note_pace(size_t stored) {
  if (swept_at_ < paced_at_ + pace_interval) return;
  is_draining_ = stored + options_.segment_size / 4 < stored_at_pace_;
  paced_at_ = swept_at_;
  stored_at_pace_ = stored;
}

void ExtentStore::sweep() {
  swept_at_ = clock_.monotonic();
  stored_at_sweep_ = PagePool::of_thread().stored_bytes();
  note_pace(stored_at_sweep_);
  live_ = dead_ = 0;
  std::vector<Bytes> names;
  std::erase_if(extents_, [&](const auto& entry) {
    const auto& [number, known] = entry;
    live_ += known.live();
    if (known.pages->live_pages() > 0 || history_.contains(number) || number == open_) return false;
    if (kept_.contains(number)) {
      dead_ += known.size;
      return false;
    }
    reader_.close(number);
    size_ -= known.size;
    names.push_back(extent_file.name(number));
    return true;
  });
  if (names.empty()) return;
  removal_ = std::async(options_.background, [&disk = disk_, names = std::move(names)] {
    try {
      // A crash may have come between a manifest's renaming and its sync. It must last before what it replaced goes.
      disk.sync_names();
      for (const Bytes& name : disk.list()) {
        if (std::ranges::binary_search(names, name)) disk.remove(name);
      }
    } catch (const DiskError& error) {
      spdlog::warn("An extent that is no longer needed stays until the next start: {}", error.what());
    }
  });
}

}  // namespace millrace::persistence
