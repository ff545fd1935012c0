#pragma once

#include "persistence/log_writer.h"
#include "persistence/snapshot.h"
#include "persistence/spiller.h"
#include "persistence/storage.h"

namespace millrace::persistence {

/// Replaces the log with a snapshot, in the background, when that is worth it.
///
/// It takes the roots of the data, has the Spiller write those of their pages that are not on disk yet, writes an
/// index on another thread, and last tells the pages that were copied out of sparse extents where they are now.
class Compactor {
 public:
  /// Removes the files that `manifest` has no use for.
  Compactor(Disk& disk, Keyspace& keyspace, LogWriter& log, ExtentStore& extents, Spiller& spiller, const Clock& clock,
            const StorageOptions& options, Manifest manifest);
  ~Compactor();

  /// Takes a compaction a step on, or starts one if it is time. One that fails loses nothing, and is tried again later.
  void maintain();
  std::optional<Instant> next_maintenance() const;
  bool request();
  /// Stops the one under way, if any, and waits for that.
  void cancel();
  /// Compacts and waits. Throws DiskError.
  void run_now();
  StorageStatus status() const;

 private:
  enum class Stage : uint8_t { idle, writing_pages, writing_index, moving_pages };

  struct Outcome {
    Manifest manifest;
    std::deque<MovedPage> moved;
    std::vector<uint64_t> spare_segments;
  };

  bool is_worthwhile() const;
  void start();
  void step();
  void start_index();
  Outcome compact(const SnapshotPlan& plan, size_t spares_wanted, const std::stop_token& stop);
  void finish_index();
  void move_pages();
  void end();
  void remove_indexes_but(uint64_t kept);
  std::vector<uint64_t> retire_segments(uint64_t first, uint64_t end, size_t spares_wanted);
  uint64_t log_size() const { return log_.bytes_written() - log_bytes_compacted_; }

  Disk& disk_;
  Keyspace& keyspace_;
  LogWriter& log_;
  ExtentStore& extents_;
  Spiller& spiller_;
  const Clock& clock_;
  StorageOptions options_;
  Manifest manifest_;

  uint64_t log_bytes_compacted_ = 0;
  size_t last_bytes_written_ = 0;
  uint64_t completed_ = 0;
  bool requested_ = false;
  bool last_failed_ = false;
  std::optional<Instant> retry_at_;
  uint64_t last_snapshot_;

  // Of the compaction under way.
  Stage stage_ = Stage::idle;
  Manifest next_;
  Keyspace::Snapshot contents_;
  uint64_t log_bytes_at_start_ = 0;
  std::optional<ExtentWriter> copies_;
  std::deque<MovedPage> moved_;
  std::stop_source stop_;
  std::future<Outcome> task_;
};

}  // namespace millrace::persistence
