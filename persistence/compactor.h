#pragma once

#include "persistence/history.h"
#include "persistence/log_writer.h"
#include "persistence/snapshot.h"
#include "persistence/spiller.h"
#include "persistence/storage.h"

namespace millrace::persistence {

/// Replaces the log with a snapshot, in the background, when that is worth it.
///
/// It takes the roots of the data, has the Spiller write those of their pages that are not on disk yet, writes an
/// index on another thread, and last tells the pages that were copied out of sparse extents where they are now.
/// What a snapshot replaces becomes an era of the history, until that is too old or too large.
class Compactor {
 public:
  /// Removes the files that `manifest` has no use for. It follows changes to `options`.
  Compactor(Disk& disk, Keyspace& keyspace, LogWriter& log, ExtentStore& extents, Spiller& spiller, const Clock& clock,
            const StorageOptions& options, Manifest manifest);
  ~Compactor();

  /// Takes a compaction a step on, or starts one if it is time. One that fails loses nothing, and is tried again later.
  void maintain();
  std::optional<Instant> next_maintenance() const;
  bool request();
  /// Has one start now, or after the one under way. Returns false if an earlier such request is still open.
  bool request_save();
  /// Stops the one under way, if any, and waits for that.
  void cancel();
  /// Compacts and waits. Throws DiskError.
  void run_now();
  /// The same at any time between commands, but it returns whether it worked. The whole log must be committed. A
  /// DiskError is the log's, and final.
  bool save();
  /// Gives up history for the sake of disk space, and returns whether there was any. Eras with a flush go only when no
  /// others are left, so call it again while space is short. It needs no space itself. Log segments and indexes are
  /// gone when it returns, and extents follow in the background.
  bool drop_history();
  /// While this is off, what a snapshot replaces goes at once.
  void keep_history(bool keeps) { keeps_history_ = keeps; }
  /// No snapshot is finished before all that it holds is committed, so the rest of the log can always be cut off.
  void set_committed(uint64_t position) { committed_ = position; }
  /// Null while it is being replaced.
  const Manifest* manifest() const { return stage_ == Stage::writing_index ? nullptr : &manifest_; }
  uint64_t snapshot_position() const { return manifest_.position; }
  StorageStatus status() const;
  bool is_idle() const { return stage_ == Stage::idle && !requested_; }
  uint64_t index_size() const { return manifest_.index_size; }
  uint64_t log_size() const { return log_.bytes_written() - log_bytes_compacted_; }

 private:
  enum class Stage : uint8_t { idle, writing_pages, writing_index, moving_pages };

  struct Outcome {
    Manifest manifest;
    std::deque<MovedPage> moved;
    std::vector<uint64_t> spare_segments;
  };

  bool is_worthwhile() const;
  void start();
  bool try_to_start();
  void step();
  void start_index();
  Outcome compact(const SnapshotPlan& plan, std::vector<Era> history, HistoryLimits limits, size_t spares_wanted,
                  const std::stop_token& stop);
  void finish_index();
  void move_pages();
  void end();
  void finish_now();
  void note_failure(const DiskError& error);
  void note_flushes();
  void remove_leftovers();
  void expire_history();
  void note_history();

  Disk& disk_;
  Keyspace& keyspace_;
  LogWriter& log_;
  ExtentStore& extents_;
  Spiller& spiller_;
  const Clock& clock_;
  const StorageOptions& options_;
  Manifest manifest_;

  uint64_t committed_ = UINT64_MAX;
  uint64_t log_bytes_compacted_ = 0;
  size_t last_bytes_written_ = 0;
  uint64_t completed_ = 0;
  bool requested_ = false;
  bool last_failed_ = false;
  std::optional<Instant> retry_at_;
  uint64_t last_snapshot_;
  bool save_requested_ = false;
  uint64_t saves_ = 0;
  Millis last_save_time_ = clock_.unix_millis();
  uint64_t effects_saved_ = 0;

  uint64_t clears_seen_ = 0;
  Millis flushed_at_ = 0;  // The last flush since the snapshot.
  std::atomic<bool> keeps_history_ = true;
  size_t history_size_ = 0;
  Millis history_expiry_ = never;
  std::future<void> expiry_;

  // Of the compaction under way.
  Stage stage_ = Stage::idle;
  Checkpoint next_;
  bool is_save_ = false;
  uint64_t effects_at_start_ = 0;
  uint64_t clears_at_start_ = 0;
  Millis flushed_before_start_ = 0;
  std::set<uint64_t> dropped_meanwhile_;  // Eras, by their snapshots.
  Keyspace::Snapshot contents_;
  uint64_t log_bytes_at_start_ = 0;
  std::optional<ExtentWriter> copies_;
  std::deque<MovedPage> moved_;
  std::stop_source stop_;
  std::future<Outcome> task_;
};

}  // namespace millrace::persistence
