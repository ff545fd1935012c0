#include "persistence/compactor.h"

#include <spdlog/spdlog.h>

#include "broker/store/page_pool.h"
#include "persistence/task.h"

namespace millrace::persistence {
namespace {

constexpr std::chrono::seconds retry_delay{10};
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
  remove_indexes_but(manifest_.snapshot);
  for (const uint64_t spare : retire_segments(0, manifest_.first_segment, log_.supply().spares_wanted())) {
    log_.supply().add_spare(spare);
  }
}

Compactor::~Compactor() { stop_.request_stop(); }

bool Compactor::request() { return stage_ == Stage::idle && !std::exchange(requested_, true); }

bool Compactor::is_worthwhile() const {
  if (options_.durability == Durability::snapshot_only) return false;
  // A snapshot writes its index and the pages that changed. Those of a growing backlog are about as large as the log,
  // and must be written some time, so they count only as far as the last snapshot had as many.
  const size_t cost = manifest_.index_size + std::min(last_bytes_written_, PagePool::of_thread().changed_bytes());
  // Draining a backlog adds little to the log, but leaves its extents dead.
  return log_size() >= std::max(options_.compaction_floor, cost) ||
         extents_.excess() > std::max(options_.compaction_floor, manifest_.index_size);
}

void Compactor::maintain() {
  try {
    step();
  } catch (const DiskError& error) {
    spdlog::warn("Compaction failed, so the log goes on growing: {}", error.what());
    end();
    last_failed_ = true;
    retry_at_ = clock_.monotonic() + retry_delay;
  }
  if (retry_at_ && clock_.monotonic() >= *retry_at_) retry_at_.reset();
  if (stage_ == Stage::idle && (requested_ || (!retry_at_ && is_worthwhile()))) start();
}

std::optional<Instant> Compactor::next_maintenance() const {
  if (stage_ == Stage::moving_pages) return Instant::min();
  return stage_ == Stage::idle ? retry_at_ : clock_.monotonic() + task_poll_interval;
}

void Compactor::start() {
  requested_ = false;
  next_ = {.snapshot = ++last_snapshot_};
  next_.first_segment = log_.start_segment();
  next_.position = log_.position();
  log_bytes_at_start_ = log_.bytes_written();
  contents_ = keyspace_.snapshot();
  last_bytes_written_ = PagePool::of_thread().changed_bytes();
  spiller_.start_writing_all();
  stage_ = Stage::writing_pages;
}

void Compactor::step() {
  if (stage_ == Stage::writing_pages && spiller_.has_written_all()) start_index();
  if (stage_ == Stage::writing_index && is_done(task_)) finish_index();
  if (stage_ == Stage::moving_pages) move_pages();
}

void Compactor::start_index() {
  SnapshotPlan plan{contents_, next_.snapshot, extents_.sizes(), extents_.choose_sparse()};
  copies_.emplace(disk_, extents_.numbers(), options_.segment_size);
  stop_ = {};
  task_ = std::async(options_.background, &Compactor::compact, this, std::move(plan), log_.supply().spares_wanted(),
                     stop_.get_token());
  stage_ = Stage::writing_index;
}

// Runs in the background. Until it ends, the engine's thread leaves alone the members that it uses.
Compactor::Outcome Compactor::compact(const SnapshotPlan& plan, size_t spares_wanted, const std::stop_token& stop) {
  Manifest next = next_;
  SnapshotFiles files;
  try {
    files = write_snapshot(disk_, plan, *copies_, stop);
    next.index_size = files.index_size;
    next.extents = std::move(files.extents);
    next.write_draft(disk_);
  } catch (...) {
    remove_indexes_but(manifest_.snapshot);
    throw;
  }
  try {
    Manifest::adopt_draft(disk_);
    remove_indexes_but(next.snapshot);
    auto spares = retire_segments(manifest_.first_segment, next.first_segment, spares_wanted);
    return {std::move(next), std::move(files.moved), std::move(spares)};
  } catch (const DiskError& error) {
    // Either manifest may be the one that lasts, so no file is safe to remove. Recovery will see which it is.
    throw std::runtime_error{error.what()};
  }
}

void Compactor::finish_index() {
  task_.wait();
  extents_.note(copies_->sizes());
  copies_.reset();
  Outcome outcome = task_.get();
  manifest_ = std::move(outcome.manifest);
  extents_.keep_for(manifest_);
  for (const uint64_t spare : outcome.spare_segments) log_.supply().add_spare(spare);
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
  end();
  last_failed_ = false;
  ++completed_;
}

void Compactor::end() {
  contents_ = {};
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
  spiller_.finish_writing_all();
  start_index();
  finish_index();
  while (stage_ == Stage::moving_pages) move_pages();
}

void Compactor::remove_indexes_but(uint64_t kept) {
  for (const uint64_t number : index_file.list(disk_)) {
    if (number != kept) disk_.remove(index_file.name(number));
  }
}

// Removes the segments in [first, end), but for some to be used again, which it returns.
std::vector<uint64_t> Compactor::retire_segments(uint64_t first, uint64_t end, size_t spares_wanted) {
  std::vector<uint64_t> spares;
  for (const uint64_t number : segment_file.list(disk_)) {
    if (number < first || number >= end) continue;
    spares.size() < spares_wanted ? spares.push_back(number) : disk_.remove(segment_file.name(number));
  }
  return spares;
}

StorageStatus Compactor::status() const {
  return {.compacting = requested_ || stage_ != Stage::idle,
          .last_compaction_failed = last_failed_,
          .compactions = completed_,
          .log_size = log_size(),
          .snapshot_size = manifest_.snapshot_size(),
          .extents_size = extents_.size(),
          .position = log_.position()};
}

}  // namespace millrace::persistence
