#pragma once

#include <deque>

#include "broker/commands/registry.h"
#include "broker/keyspace/queueing.h"
#include "broker/limits/limit.h"

namespace millrace::web {

/// How one queue stood when it was read.
struct Reading {
  int db = 0;
  uint64_t hash = 0;
  /// Readings of a database with another number are out of date once this listing has ended.
  uint32_t listing = 0;
  /// If so, nothing below is set.
  bool is_gone = false;

  /// Grows with each name that the index takes in. Counts can be compared only while it stays the same.
  uint64_t serial = 0;
  Bytes name;
  const Type* type = nullptr;  // Null for a name that has only a limit.
  std::optional<limits::Limit> limit;
  Vitals vitals;
  /// All that have come under this name, and those among them that came before it was last empty.
  uint64_t arrivals = 0;
  uint64_t earlier_arrivals = 0;
  /// When it last stopped or began being empty, to the second and never too early.
  Millis since = 0;
  bool is_drained = false;
  /// It is kept only for its counts, in case it comes back.
  bool is_deleted = false;

  bool is_shown() const { return !is_gone && (!is_deleted || limit); }
};

/// Knows which keys are queues, and which of them have changed since they were last read. A queue that was drained
/// or deleted keeps its place and its count of arrivals. It belongs to the engine's thread.
///
/// Names are told apart by their seeded hashes. If two had the same one, they would only share a row.
class QueueIndex final : private QueueCensus {
 public:
  /// For each database. Queues past the first limit, or with longer names, are only counted.
  static constexpr size_t max_queues = 1'000'000;
  static constexpr size_t max_name_size = 64 * kib;
  /// No key accounts for the memory of a drained queue, so it is bounded on its own.
  static constexpr size_t max_drained = 20'000;
  static constexpr size_t max_drained_name_size = kib;
  /// A queue that has been empty for longer is not shown, unless it has a limit.
  static constexpr Millis drained_lifetime = 3'600'000;
  /// A sweep reads about this many spilled pages at most. The queues that need more are left with estimates for now.
  static constexpr uint64_t max_fetches = 64;

  /// One round of reading what has changed, in slices.
  struct Sweep {
    std::vector<Reading> readings;
    /// The number of the listing that is whole, for each database. Zero if it began again in the middle.
    std::array<uint32_t, database_count> listings{};
    size_t unlisted = 0;
    /// The first serial of the names that came after it began.
    uint64_t next_serial = 0;
    /// Messages that passed through queues which were forgotten before any sweep read them.
    uint64_t unseen_messages = 0;

    bool is_done() const { return db == database_count; }

    int db = 0;
    std::optional<size_t> changes_left;
    uint64_t fetches = 0;
  };

  /// The keyspace must be empty, and must not change once the index has gone.
  QueueIndex(Keyspace& keyspace, const Registry& registry);

  /// Call it after recovery and before the first sweep. A scraper would take what the log has replayed for new traffic.
  void reset_counts();
  /// Takes one small step.
  void advance(Sweep& sweep);
  /// Reads a queue out of turn.
  Reading read(const KeyName& key) const { return read(key.db, key.hash, Effort::pages); }

 private:
  struct Entry final : Node {
    Entry* clone() const override { return new Entry{*this}; }

    bool exists = false;
    bool was_read = false;
    bool is_changed = false;
    bool is_estimated = false;
    bool is_in_drained = false;
    bool was_refilled = false;  // Since it joined `drained`.
    bool was_deleted = false;   // When it last went, and not drained.
    bool comes_back = false;    // It was made again soon after a deletion, which is how some consumers take a batch.
    uint32_t since = 0;         // In Unix seconds.
    uint64_t serial = 0;
    uint64_t earlier_arrivals = 0;
    const Type* type = nullptr;
    CompactBytes name;  // Set when it is first drained. Until then its value has it.
  };

  /// No changes are noted until somebody looks. Then all entries are listed, and then the names that have limits.
  enum class Stage : uint8_t { unseen, entries, limits, followed };

  struct Shelf {
    NodeTable<Entry> entries;
    size_t unlisted = 0;
    uint64_t unseen_messages = 0;
    std::deque<uint64_t> drained;
    std::deque<uint64_t> changed;
    std::deque<uint64_t> estimated;
    Stage stage = Stage::unseen;
    uint32_t listing = 0;
    uint64_t cursor = 0;

    Entry* edit(uint64_t hash);
    void note_change(uint64_t hash, Entry* entry);
    void forget(uint64_t hash, Entry& entry);
    void forget_longest_drained();
    void start_over();
  };

  void on_install(const KeyName& key, const Value& queue) override;
  void on_remove(const KeyName& key, const Value& queue) override;
  void on_change(const KeyName& key) override;
  void on_clear(int db) override;
  void on_swap(int db, int other) override;

  Meter* meter_of(int db, uint64_t hash) const;
  void list_some(Sweep& sweep, Shelf& shelf);
  void take_reading(Sweep& sweep, uint64_t hash);
  Reading read(int db, uint64_t hash, Effort effort) const;

  Keyspace& keyspace_;
  const Registry& registry_;
  std::array<Shelf, database_count> shelves_;
  uint32_t last_listing_ = 0;
  uint64_t next_serial_ = 1;
};

}  // namespace millrace::web
