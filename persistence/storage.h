#pragma once

#include <memory>

#include "broker/engine/journal.h"
#include "persistence/disk.h"
#include "persistence/options.h"

namespace millrace {
class Catalog;
class Keyspace;
}  // namespace millrace

namespace millrace::persistence {

class Compactor;
class ExtentStore;
class LogWriter;
class Reserve;
class Spiller;

struct StorageStatus {
  bool compacting = false;
  bool last_compaction_failed = false;
  uint64_t compactions = 0;
  uint64_t log_size = 0;  // Since the snapshot.
  uint64_t snapshot_size = 0;
  uint64_t extents_size = 0;  // Those of the snapshot, and those of pages that were spilled since.
  uint64_t position = 0;
  bool saving = false;  // A compaction that BGSAVE asked for has yet to end.
  uint64_t saves = 0;
  Millis last_save_time = 0;
  uint64_t changes_since_save = 0;
  uint64_t history_size = 0;
  /// The earliest point that can be restored.
  uint64_t earliest_position = 0;
  Millis earliest_time = 0;
};

/// Keeps a keyspace in a data folder, as a snapshot and the log of the effects since.
class Storage final : public Journal {
 public:
  /// Recovers the folder's data into the empty `keyspace`. Throws DamagedFolder or DiskError.
  Storage(Disk& disk, const Catalog& catalog, Keyspace& keyspace, const Clock& clock, const StorageOptions& options,
          uint64_t seed);
  ~Storage() override;

  bool commit() override;
  size_t bytes_to_sync() const override;
  void start_commit(const std::function<void()>& wake) override;
  bool is_committing() override;
  bool is_waiting_for_space() const override;
  Shortage shortage_for(size_t bytes) override;
  bool holds_snapshot() const override;
  void maintain() override;
  std::optional<Instant> next_maintenance() const override;

  /// Has a compaction start after this batch. Returns false if one is already under way.
  bool request_compaction();
  void set_max_memory(size_t bytes);
  /// The history follows from the next compaction or expiry on.
  void set_retention(size_t compaction_floor, HistoryLimits history);
  /// Keeps the snapshot and log that a follower at this position needs, unless the disk runs short.
  void keep_from(uint64_t position) { options_.history.needed_from = position; }
  /// Whether the limit is reached, and spilling cannot help.
  bool is_out_of_memory() const;
  bool is_out_of_disk() const;
  /// The space that is held for consumers and the next snapshot.
  size_t reserve_size() const;
  StorageStatus status() const;
  Compactor& compactor() { return *compactor_; }
  LogWriter& log() { return *log_; }
  /// Leaves all data synced and sealed.
  void shut_down();

 private:
  struct Shortages;

  Shortage describe_shortage(bool lacks_disk);

  size_t space_at_start_;
  StorageOptions options_;
  std::unique_ptr<Shortages> shortages_;
  std::unique_ptr<ExtentStore> extents_;
  std::unique_ptr<Spiller> spiller_;
  std::unique_ptr<LogWriter> log_;
  std::unique_ptr<Compactor> compactor_;
  std::unique_ptr<Reserve> reserve_;          // Null if nothing is logged.
  std::optional<size_t> memory_at_shortage_;  // What was in use when it ran short.
};

}  // namespace millrace::persistence
