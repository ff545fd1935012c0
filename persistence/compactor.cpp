#include "persistence/compactor.h"

#include <spdlog/spdlog.h>

#include "broker/store/page_pool.h"
#include "persistence/task.h"

namespace millrace::persistence {
namespace {

constexpr std::chrono::seconds retry_delay{10};
constexpr std::chrono::milliseconds longest_sleep_before_expiry{60'000};
constexpr size_t most_logs_in_a_burst = 4;
constexpr size_t pages_moved_per_step = 1024;

}  // namespace

Compactor::Compactor(Disk& disk, Keyspace& keyspace, LogWriter& log, ExtentStore& extents, Spiller& spiller,
                     const Clock& clock, const StorageOptions& options, Manifest manifest)
    : disk_{disk},
      keyspace_{keyspace},
      log_{log},
      extents_{extents},
      spiller_{spiller},
      clock_{clock},
      options_{options},
      manifest_{std::move(manifest)},
      last_snapshot_{manifest_.snapshot} {
  // A crash may have come between the manifest's renaming and its sync. It must last before what it replaced goes.
  disk_.sync_names();
  remove_eras(disk_, trim_history(manifest_, options_.history, clock_.unix_millis()));
  remove_leftovers();
  note_history();
}

void Compactor::remove_leftovers() {
  const std::vector<Era> eras = manifest_.eras();
  for (const uint64_t number : index_file.list(disk_)) {
    if (std::ranges::find(eras, number, &Era::snapshot) == eras.end()) disk_.remove(index_file.name(number));
  }
  for (const uint64_t number : segment_file.list(disk_)) {
    const auto holds = [&](const Era& era) { return number >= era.first_segment && number < era.end_segment; };
    if (std::ranges::any_of(eras, holds)) continue;
    log_.supply().spares_wanted() > 0 ? log_.supply().add_spare(number) : disk_.remove(segment_file.name(number));
  }
}

Compactor::~Compactor() { stop_.request_stop(); }

bool Compactor::request() { return stage_ == Stage::idle && !std::exchange(requested_, true); }

bool Compactor::request_save() {
  if (save_requested_ || is_save_) return false;
  return requested_ = save_requested_ = true;
}

bool Compactor::is_worthwhile() const {
  if (options_.durability == Durability::snapshot_only) return false;
  // A snapshot writes its index and the pages that changed. Those of a growing backlog are about as large as the log,
  // and must be written some time, so they count only as far as the last snapshot had as many.
  const size_t cost = manifest_.index_size + std::min(last_bytes_written_, PagePool::of_thread().changed_bytes());
  const size_t logs = log_size() / std::max({options_.compaction_floor, cost, size_t{1}});
  // Draining a backlog adds little to the log, but leaves its extents dead.
  if (logs == 0 && extents_.excess() <= std::max(options_.compaction_floor, manifest_.index_size)) return false;
  // A burst of overdue messages needs the disk, and is about to change the very pages that would be written.
  return logs >= most_logs_in_a_burst || keyspace_.next_alarm() >= clock_.unix_millis();
}

void Compactor::maintain() {
  note_flushes();
  try {
    step();
  } catch (const DiskError& error) {
    note_failure(error);
  }
  if (is_done(expiry_)) expiry_.get();
  if (history_expiry_ != never && stage_ == Stage::idle && !expiry_.valid()) expire_history();
  if (retry_at_ && clock_.monotonic() >= *retry_at_) retry_at_.reset();
  if (stage_ == Stage::idle && (requested_ || (!retry_at_ && is_worthwhile()))) try_to_start();
}

std::optional<Instant> Compactor::next_maintenance() const {
  if (stage_ == Stage::moving_pages) return Instant::min();
  if (stage_ != Stage::idle || expiry_.valid()) return clock_.monotonic() + task_poll_interval;
  if (history_expiry_ == never) return retry_at_;
  const std::chrono::milliseconds left{history_expiry_ - clock_.unix_millis()};
  return earliest(retry_at_, clock_.monotonic() + std::min(left, longest_sleep_before_expiry));
}

void Compactor::note_failure(const DiskError& error) {
  spdlog::warn("Compaction failed, so the log goes on growing: {}", error.what());
  end();
  last_failed_ = true;
  retry_at_ = clock_.monotonic() + retry_delay;
}

// One that recovery has replayed counts from the start, which only keeps it longer.
void Compactor::note_flushes() {
  if (std::exchange(clears_seen_, keyspace_.clears()) != keyspace_.clears()) flushed_at_ = clock_.unix_millis();
}

bool Compactor::try_to_start() {
  try {
    start();
  } catch (const DiskFull& error) {
    note_failure(error);
  }
  return stage_ != Stage::idle;
}

void Compactor::start() {
  note_flushes();
  requested_ = false;
  is_save_ = std::exchange(save_requested_, false);
  next_ = {.snapshot = ++last_snapshot_};
  next_.first_segment = log_.start_segment();
  next_.position = log_.position();
  next_.time = clock_.unix_millis();
  log_bytes_at_start_ = log_.bytes_written();
  effects_at_start_ = keyspace_.stats().effects;
  clears_at_start_ = clears_seen_;
  flushed_before_start_ = flushed_at_;
  contents_ = keyspace_.snapshot();
  last_bytes_written_ = PagePool::of_thread().changed_bytes();
  spiller_.start_writing_all();
  stage_ = Stage::writing_pages;
}

void Compactor::step() {
  if (stage_ == Stage::writing_pages) {
    // There is nobody to make way for while nothing is logged, and no time to unless the snapshot gains on the log.
    const size_t logged = log_.bytes_written() - log_bytes_at_start_;
    spiller_.set_leisure(logged > 0 && logged + logged / 2 < spiller_.progress() && keeps_history_);
    if (next_.position <= committed_ && spiller_.has_written_all()) start_index();
  }
  if (stage_ == Stage::writing_index && is_done(task_)) finish_index();
  if (stage_ == Stage::moving_pages) move_pages();
}

void Compactor::start_index() {
  SnapshotPlan plan{contents_, next_, extents_.sizes(), extents_.choose_sparse()};
  std::vector<Era> history = manifest_.eras();
  Era& ending = history.back();
  ending.end_position = next_.position;
  ending.end_segment = next_.first_segment;
  ending.end_time = next_.time;
  ending.flushed_at = flushed_before_start_;
  dropped_meanwhile_.clear();
  copies_.emplace(disk_, extents_.numbers(), options_.segment_size);
  stop_ = {};
  task_ = std::async(options_.background, &Compactor::compact, this, std::move(plan), std::move(history),
                     options_.history, log_.supply().spares_wanted(), stop_.get_token());
  stage_ = Stage::writing_index;
}

// Runs in the background. Until it ends, the engine's thread leaves alone the members that it uses.
Compactor::Outcome Compactor::compact(const SnapshotPlan& plan, std::vector<Era> history, HistoryLimits limits,
                                      size_t spares_wanted, const std::stop_token& stop) {
  Outcome outcome;
  std::vector<Era> dropped;
  try {
    SnapshotFiles files = write_snapshot(disk_, plan, *copies_, stop);
    history.back().log_size = size_of_segments(disk_, history.back().first_segment, history.back().end_segment);
    outcome = {{std::move(files.checkpoint), std::move(history)}, std::move(files.moved)};
    dropped = trim_history(outcome.manifest, keeps_history_ ? limits : HistoryLimits{}, plan.checkpoint.time);
    if (options_.durability != Durability::synced) sync_newest_era(disk_, outcome.manifest);
    outcome.manifest.write_draft(disk_);
  } catch (...) {
    remove_eras(disk_, {Era{{.snapshot = plan.checkpoint.snapshot}, 0, 0}});
    throw;
  }
  try {
    Manifest::adopt_draft(disk_);
  } catch (const DiskError& error) {
    // Either manifest may be the one that lasts, so no file is safe to remove. Recovery will see which it is.
    throw std::runtime_error{error.what()};
  }
  outcome.spare_segments = remove_eras(disk_, dropped, spares_wanted);
  return outcome;
}

void Compactor::finish_index() {
  task_.wait();
  extents_.note(copies_->sizes());
  copies_.reset();
  Outcome outcome = task_.get();
  manifest_ = std::move(outcome.manifest);
  std::erase_if(manifest_.history, [&](const Era& era) { return dropped_meanwhile_.contains(era.snapshot); });
  note_history();
  for (const uint64_t spare : outcome.spare_segments) log_.supply().add_spare(spare);
  if (clears_seen_ == clears_at_start_) flushed_at_ = 0;
  last_save_time_ = clock_.unix_millis();
  effects_saved_ = effects_at_start_;
  log_bytes_compacted_ = log_bytes_at_start_;
  moved_ = std::move(outcome.moved);
  stage_ = Stage::moving_pages;
  spdlog::debug("Compacted up to batch {}: wrote about {} bytes of pages and {} of index, and moved {} pages",
                manifest_.position, last_bytes_written_, manifest_.index_size, moved_.size());
}

// The contents still pin these pages, so none has changed or gone.
void Compactor::move_pages() {
  for (size_t left = pages_moved_per_step; left > 0 && !moved_.empty(); --left, moved_.pop_front()) {
    const auto [page, to] = moved_.front();
    const_cast<Page*>(page)->set_address(extents_.extent(to.extent), to.offset);
  }
  if (!moved_.empty()) return;
  saves_ += is_save_ ? 1 : 0;
  end();
  last_failed_ = false;
  ++completed_;
}

void Compactor::end() {
  contents_ = {};
  is_save_ = false;
  stage_ = Stage::idle;
}

void Compactor::cancel() {
  stop_.request_stop();
  try {
    if (stage_ == Stage::writing_index) finish_index();
  } catch (const Cancelled&) {
    spdlog::debug("Compaction cancelled");
  } catch (const DiskError& error) {
    spdlog::warn("Compaction failed: {}", error.what());
  }
  moved_.clear();
  end();
}

void Compactor::run_now() {
  start();
  finish_now();
}

void Compactor::finish_now() {
  spiller_.finish_writing_all();
  start_index();
  finish_index();
  while (stage_ == Stage::moving_pages) move_pages();
}

bool Compactor::save() {
  cancel();
  save_requested_ = true;
  if (!try_to_start()) return false;
  try {
    finish_now();
  } catch (const DiskError& error) {
    note_failure(error);
  }
  return !last_failed_;
}

void Compactor::note_history() {
  extents_.keep_for(manifest_);
  history_size_ = manifest_.history_size();
  history_expiry_ = next_history_expiry(manifest_, options_.history, clock_.unix_millis());
}

void Compactor::expire_history() {
  const Millis now = clock_.unix_millis();
  if (now < history_expiry_) return;
  expiry_ = std::async(options_.background, [&disk = disk_, eras = trim_history(manifest_, options_.history, now)] {
    remove_eras(disk, eras);
  });
  note_history();
}

bool Compactor::drop_history() {
  std::vector<Era>& history = manifest_.history;
  if (history.empty()) return false;
  const auto is_ordinary = [](const Era& era) { return era.flushed_at == 0; };
  std::vector<Era> dropped = history;
  if (std::ranges::any_of(history, is_ordinary)) std::erase_if(dropped, std::not_fn(is_ordinary));
  spdlog::warn("The disk is short of space, so {} of {} eras of history are given up", dropped.size(), history.size());
  for (const Era& era : dropped) dropped_meanwhile_.insert(era.snapshot);
  remove_eras(disk_, dropped);
  std::erase_if(history, [&](const Era& era) { return std::ranges::count(dropped, era.snapshot, &Era::snapshot) > 0; });
  note_history();
  return true;
}

StorageStatus Compactor::status() const {
  const Checkpoint& first =
      manifest_.history.empty() ? static_cast<const Checkpoint&>(manifest_) : manifest_.history.front();
  return {.compacting = requested_ || stage_ != Stage::idle,
          .last_compaction_failed = last_failed_,
          .compactions = completed_,
          .log_size = log_size(),
          .snapshot_size = manifest_.snapshot_size(),
          .extents_size = extents_.size(),
          .position = log_.position(),
          .saving = save_requested_ || is_save_,
          .saves = saves_,
          .last_save_time = last_save_time_,
          .changes_since_save = keyspace_.stats().effects - effects_saved_,
          .history_size = history_size_,
          .earliest_position = first.position,
          .earliest_time = first.time};
}

}  // namespace millrace::persistence
