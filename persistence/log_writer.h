#pragma once

#include <optional>

#include "broker/base/clock.h"
#include "broker/store/archive.h"
#include "persistence/log_reader.h"
#include "persistence/segment_supply.h"

namespace millrace::persistence {

/// Appends batches of effects to the log. A batch that finds the disk full waits for space. Any other DiskError is
/// final.
class LogWriter {
 public:
  /// It follows changes to `options`.
  LogWriter(Disk& disk, const Clock& clock, const StorageOptions& options, const LogEnd& end, uint64_t seed);
  ~LogWriter();

  /// Takes the effects of the batch that is open.
  Writer& effects() { return effects_; }
  /// As those of Journal.
  bool commit();
  size_t bytes_to_sync() const;
  void start_commit(const std::function<void()>& wake);
  bool is_committing();
  bool is_waiting_for_space() const { return retry_at_.has_value(); }
  size_t open_bytes() const { return batch_.size(); }

  /// Gets each batch of this node's own as it is closed, and so before it is written. All earlier ones have been.
  using Tap = std::function<void(const BatchHeader&, View effects)>;
  /// The batches from now on are this node's own.
  void lead(uint32_t epoch, Tap tap);
  /// They are all copies of another node's, seals included, so that the two logs agree on every position.
  void follow();
  /// Adds a batch, which must be the next, to those that the next commit writes.
  void add_copy(const BatchHeader& original, View effects);
  /// The position that the last batch has or will have, even if it is open.
  uint64_t horizon() const { return position_ + (follows_ ? copies_ : uint64_t{batch_.size() > sizeof(BatchHeader)}); }
  /// The last whose write has ended, and the last up to which every effect is synced.
  uint64_t written() const { return written_; }
  uint64_t synced() const { return durable_ >= last_with_effects_ ? written_ : durable_; }

  /// Syncs and seals when it is time.
  void maintain();
  std::optional<Instant> next_maintenance() const;
  /// Commits and syncs, whatever the durability.
  void sync();
  bool is_synced() const { return durable_ >= last_with_effects_ && batch_.size() == sizeof(BatchHeader); }
  /// Commits, syncs and seals.
  void close();

  /// Commits, and has later batches go to a new segment, whose number it returns. It may throw DiskFull.
  uint64_t start_segment();
  uint64_t segment() const { return segment_.number; }
  uint64_t position() const { return position_; }
  uint64_t last_with_effects() const { return last_with_effects_; }
  /// The bytes of all batches since the snapshot that was recovered from. It never goes down.
  uint64_t bytes_written() const { return bytes_written_; }
  /// A segment is held open until it is synced, and keeps its space even if it has been removed.
  void close_segments_early(bool early) { closes_early_ = early; }
  SegmentSupply& supply() { return supply_; }

 private:
  struct Thread;

  void close_batch();
  void finish_header(size_t at, size_t padding);
  void hold_blocks(size_t end);
  void write_closed_batch();
  void finish_write(absl::FunctionRef<void()> write);
  void write_batch();
  void write_seal();
  void shrink(Buffer& buffer) const;
  void leave_segment_if_outgrown();
  void await_write();
  void switch_segment();
  void start_sync();
  bool needs_seal() const { return !follows_ && sealed_ < last_with_effects_ && durable_ >= last_with_effects_; }
  bool needs_sync() const { return options_.durability == Durability::every_second && durable_ < last_with_effects_; }

  const Clock& clock_;
  const StorageOptions& options_;
  SegmentSupply supply_;
  Segment segment_;
  size_t offset_ = block_size;
  // A disk takes a batch in one piece of memory about a third faster than in scattered pages.
  Buffer batch_{Buffer::huge_page_size};
  Writer effects_{batch_};
  Buffer closed_batch_{Buffer::huge_page_size};
  size_t closed_offset_ = 0;
  std::optional<Instant> retry_at_;  // Set while the closed batch waits for space.
  bool owes_commit_ = false;         // The open batch may have been asked for too.

  uint32_t epoch_ = 0;
  Tap tap_;
  bool follows_ = false;
  // Copies lie one after another in the open batch, each behind its header, and then room for the next header.
  uint64_t copies_ = 0;

  uint64_t position_;
  uint64_t written_ = position_;
  uint64_t last_with_effects_;
  uint64_t durable_;
  uint64_t sealed_ = 0;  // The last position that a written batch calls durable.
  uint64_t bytes_written_;
  bool closes_early_ = false;
  Instant last_write_;
  Instant last_sync_;
  std::vector<std::shared_ptr<File>> unsynced_segments_;  // Those before the current one.
  std::future<uint64_t> sync_;                            // Gives the position that it made durable.
  std::future<void> write_;                               // Of the closed batch, if that is in the background.
  std::unique_ptr<Thread> thread_;
};

}  // namespace millrace::persistence
