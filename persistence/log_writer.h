#pragma once

#include <optional>

#include "broker/base/clock.h"
#include "broker/store/archive.h"
#include "persistence/log_reader.h"
#include "persistence/segment_supply.h"

namespace millrace::persistence {

/// Appends batches of effects to the log. Any DiskError from it is final: see Journal::commit.
class LogWriter {
 public:
  LogWriter(Disk& disk, const Clock& clock, const StorageOptions& options, const LogEnd& end, uint64_t seed);
  ~LogWriter();

  /// Takes the effects of the batch that is open.
  Writer& effects() { return effects_; }
  /// As those of Journal.
  void commit();
  size_t bytes_to_sync() const;
  void start_commit(const std::function<void()>& wake);
  bool is_committing();

  /// Syncs and seals when it is time.
  void maintain();
  std::optional<Instant> next_maintenance() const;
  /// Commits and syncs, whatever the durability.
  void sync();
  bool is_synced() const { return durable_ >= last_with_effects_ && batch_.size() == sizeof(BatchHeader); }
  /// Commits, syncs and seals.
  void close();

  /// Commits, and has later batches go to a new segment, whose number it returns.
  uint64_t start_segment();
  uint64_t segment() const { return segment_.number; }
  uint64_t position() const { return position_; }
  /// The bytes of all batches since the snapshot that was recovered from. It never goes down.
  uint64_t bytes_written() const { return bytes_written_; }
  SegmentSupply& supply() { return supply_; }

 private:
  struct Thread;

  size_t close_batch();
  void write_batch();
  void await_write();
  void switch_segment();
  void start_sync();
  bool needs_seal() const { return sealed_ < last_with_effects_ && durable_ >= last_with_effects_; }
  bool needs_sync() const { return options_.durability == Durability::every_second && durable_ < last_with_effects_; }

  const Clock& clock_;
  StorageOptions options_;
  SegmentSupply supply_;
  Segment segment_;
  size_t offset_ = block_size;
  // A disk takes a batch in one piece of memory about a third faster than in scattered pages.
  Buffer batch_{Buffer::huge_page_size};
  Writer effects_{batch_};
  Buffer closed_batch_{Buffer::huge_page_size};

  uint64_t position_;
  uint64_t last_with_effects_;
  uint64_t durable_;
  uint64_t sealed_ = 0;  // The last position that a written batch calls durable.
  uint64_t bytes_written_;
  Instant last_write_;
  Instant last_sync_;
  std::vector<std::shared_ptr<File>> unsynced_segments_;  // Those before the current one.
  std::future<uint64_t> sync_;                            // Gives the position that it made durable.
  std::future<void> write_;                               // Of the closed batch, if that is in the background.
  std::unique_ptr<Thread> thread_;
};

}  // namespace millrace::persistence
