#include "persistence/reserve.h"

#include "persistence/compactor.h"
#include "persistence/task.h"

namespace millrace::persistence {
namespace {

using namespace std::chrono_literals;

// Shares of the space that the folder could have.
constexpr size_t segments_in_space = 64;
constexpr size_t compaction_floors_in_space = 16;
constexpr size_t histories_in_space = 8;
constexpr size_t smallest_segment = 64 * kib;

// For the log while a snapshot is written, and for the copies that free a sparse extent.
constexpr size_t segments_in_reserve = 2;
constexpr size_t reserved_share_of_pages = 16;
// Nothing but a start may take the last of the ballast. It needs a block for each of three segments.
constexpr size_t kept_for_start = 8 * block_size;

constexpr Duration growth_interval = 100ms;
constexpr Duration delay_before_shrinking = 2s;
constexpr Duration least_between_compactions = 250ms;
constexpr Duration delay_after_failed_compaction = 2s;
constexpr int idle_per_compaction_time = 4;
constexpr size_t spares_in_shortage = 2;

}  // namespace

size_t space_for(Disk& disk) {
  size_t space = disk.free_space();
  for (const Bytes& name : disk.list()) {
    // The folder may be a filesystem of its own, with a lost+found.
    const bool is_own = name == Ballast::file_name || name.starts_with(segment_file.prefix) ||
                        name.starts_with(extent_file.prefix) || name.starts_with(index_file.prefix);
    if (is_own) space += disk.open(name, OpenMode::read)->size();
  }
  return space;
}

StorageOptions fitted_to(size_t space, StorageOptions options) {
  const size_t segment_size = std::max(round_up(space / segments_in_space, smallest_segment), smallest_segment);
  options.segment_size = std::min(options.segment_size, segment_size);
  options.compaction_floor =
      std::min(options.compaction_floor, std::max(space / compaction_floors_in_space, segment_size));
  options.history.size = std::min(options.history.size, space / histories_in_space);
  return options;
}

Reserve::Reserve(Folder& folder, LogWriter& log, ExtentStore& extents, Compactor& compactor, const Clock& clock,
                 const StorageOptions& options)
    : folder_{folder}, log_{log}, extents_{extents}, compactor_{compactor}, clock_{clock}, options_{options} {
  measure();
  ballast_.fill_holes();
  ballast_.grow_to(target());
  judge_growth();
  measure();
}

// Once in the log, and once more in the snapshot.
size_t Reserve::need_for(size_t bytes) const { return 2 * (log_.open_bytes() + bytes); }

void Reserve::measure() {
  const PagePool& pages = PagePool::of_thread();
  // What the log has added is in changed pages, or else in the index.
  const size_t snapshot = compactor_.index_size() + std::max<size_t>(pages.changed_bytes(), compactor_.log_size());
  const size_t for_consumers =
      segments_in_reserve * options_.segment_size + pages.stored_bytes() / reserved_share_of_pages;
  wanted_ = kept_for_start + snapshot + for_consumers;
  const size_t held = ballast_.size();
  headroom_ = is_short_ ? 0 : held - std::min(held, wanted_);

  // Spilling may take only the part that is held for those very pages. A snapshot may take all, and then the log waits
  // for it rather than make it fail.
  const bool is_compacting = !compactor_.is_idle();
  folder_.for_pages.set_floor(kept_for_start + (is_compacting ? 0 : compactor_.index_size() + for_consumers));
  folder_.for_log.set_floor(kept_for_start + (is_compacting ? snapshot : 0));
  // Copies are the one part of a snapshot that can wait.
  extents_.set_room_for_copies(is_short_ ? std::optional{has_failed_ ? 0 : unpledged()} : std::nullopt);
}

// What the ballast has besides the least that a snapshot needs.
size_t Reserve::unpledged() const {
  const size_t pledged = kept_for_start + compactor_.index_size() + PagePool::of_thread().changed_bytes() + step();
  return ballast_.size() - std::min(ballast_.size(), pledged);
}

// While consumers are at work, the log goes round in segments that it holds already, unless the snapshot needs them.
void Reserve::ration_spares() {
  const bool is_quiet = compactor_.is_idle() && log_.last_with_effects() <= compacted_position_;
  const size_t spares = is_quiet || unpledged() < options_.segment_size ? 0 : spares_in_shortage;
  log_.supply().want_spares(spares);
  log_.supply().trim_spares(spares);
}

bool Reserve::make_room_for(size_t bytes) {
  if (is_short_) return false;
  if (resizing_.valid()) resizing_.get();
  const size_t before = ballast_.size();
  const size_t needed = wanted_ + need_for(bytes) + block_size;
  const bool is_large = bytes > step();
  do {
    // Trying for what cannot be had would fill the disk for a moment.
    if (!is_large || needed <= ballast_.size() + folder_.for_log.free_space()) ballast_.grow_to(needed + step());
  } while (ballast_.size() < needed && !is_large && compactor_.drop_history());

  const bool has_room = ballast_.size() >= needed;
  if (!has_room && is_large) ballast_.shrink_to(before);
  if (!has_room && is_large && needed <= before + folder_.for_log.free_space() + compactor_.status().history_size) {
    compactor_.drop_history();  // For its next try.
  }
  if (!has_room && !is_large) set_short(true);
  headroom_ = has_room ? ballast_.size() - wanted_ : headroom_;
  return has_room;
}

void Reserve::maintain() {
  if (is_done(resizing_)) {
    resizing_.get();
    judge_growth();
  }
  measure();
  const bool is_in_bounds = headroom_ >= step() && ballast_.size() <= target() + target() / 2;
  if (is_in_bounds) [[likely]] {
    shrink_at_.reset();
    return;
  }
  const Instant now = clock_.monotonic();
  if (is_short_) compact_if_due(now);
  if (!resizing_.valid()) resize_ballast(now);
}

std::optional<Instant> Reserve::next_maintenance() const {
  if (resizing_.valid()) return clock_.monotonic() + task_poll_interval;
  return headroom_ < step() ? grow_at_ : shrink_at_;
}

void Reserve::resize_ballast(Instant now) {
  if (headroom_ < step()) {
    shrink_at_.reset();
    if (now < grow_at_ && (is_short_ || headroom_ >= step() / 2)) return;
    resizing_ = std::async(options_.background, [this, size = target()] { ballast_.grow_to(size); });
    growing_to_ = target();
  } else if (!shrink_at_) {
    shrink_at_ = now + delay_before_shrinking;
  } else if (now >= *shrink_at_) {
    shrink_at_.reset();
    resizing_ = std::async(options_.background, [this, size = target()] { ballast_.shrink_to(size); });
    growing_to_ = 0;
  }
}

void Reserve::judge_growth() {
  const size_t held = ballast_.size();
  if (held >= growing_to_ && !is_short_) return;
  grow_at_ = clock_.monotonic() + growth_interval;
  // The gap between the two margins keeps a few pops from ending a shortage.
  if (held >= wanted_ + (is_short_ ? step() : step() / 2)) return set_short(false);
  if (!compactor_.drop_history()) set_short(true);
  if (is_short_) ration_spares();
}

void Reserve::set_short(bool is_short) {
  if (std::exchange(is_short_, is_short) == is_short) return;
  log_.supply().want_spares(std::nullopt);
  log_.close_segments_early(is_short);
  compactor_.keep_history(!is_short);
  headroom_ = 0;
  depth_ = Depth::first;
  first_live_size_.reset();
  compacting_since_.reset();
  has_failed_ = false;
  extents_before_ = SIZE_MAX;
}

void Reserve::compact_if_due(Instant now) {
  if (!compactor_.is_idle()) return;
  if (const auto since = std::exchange(compacting_since_, std::nullopt)) {
    has_failed_ = compactor_.status().last_compaction_failed;
    compact_at_ = now + std::max((now - *since) * idle_per_compaction_time,
                                 has_failed_ ? delay_after_failed_compaction : least_between_compactions);
    grow_at_ = now;
    if (!has_failed_) judge_depth();
  }
  // One that freed extents may have left more that are sparse.
  const bool may_gain =
      log_.last_with_effects() > compacted_position_ || extents_.size() < extents_before_ || has_failed_;
  const size_t new_log = has_failed_ ? log_.bytes_written() - log_bytes_before_ : compactor_.log_size();
  const bool is_urgent = new_log >= options_.segment_size - step() ||
                         (!has_failed_ && PagePool::of_thread().changed_bytes() >= std::max(unpledged(), step()));
  if (!may_gain || log_.is_waiting_for_space() || (now < compact_at_ && !is_urgent)) return;
  compactor_.request();
  compacting_since_ = now;
  compacted_position_ = log_.position();
  extents_before_ = extents_.size();
  log_bytes_before_ = log_.bytes_written();
  ration_spares();
  measure();
}

// Only just after a compaction is it known how large the data is.
void Reserve::judge_depth() {
  const size_t pages = PagePool::of_thread().stored_bytes();
  const size_t live = pages + compactor_.index_size();
  if (!first_live_size_) first_live_size_ = live;
  const size_t allowed = options_.segment_size + pages / reserved_share_of_pages / 2;
  depth_ = depth_of(live - std::min(live, *first_live_size_), allowed);
}

}  // namespace millrace::persistence
