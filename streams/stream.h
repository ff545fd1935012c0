#pragma once

#include "broker/keyspace/events.h"
#include "streams/entry.h"
#include "streams/group.h"
#include "streams/idempotency.h"
#include "streams/spared.h"
#include "streams/wakeups.h"

namespace millrace::streams {

/// What a stream remembers of its entries, those that are gone included.
struct History {
  Id last_id;
  int64_t entries_added = 0;
  /// The highest id that was deleted by name. Trimming does not count.
  Id max_deleted;

  void serialize(auto& archive) { archive(last_id, entries_added, max_deleted); }
};

class Stream {
 public:
  static constexpr uint8_t type_id = 2;
  static constexpr View type_name = "stream";
  static constexpr EventClass event_class = EventClass::stream;
  static constexpr bool is_queue = true;

  static constexpr size_t max_chunk_entries = 100;

  History history;
  Roster<Group> groups;
  Wakeups wakeups;
  Idempotency idempotency;
  Spared spared;

  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  const Tree& records() const { return entries_; }
  /// 0-0 if the stream is empty.
  Id first_id() const { return first_id_; }
  std::optional<Entry> first() const { return empty() ? std::nullopt : std::optional{Entry{entries_.front()}}; }
  std::optional<Entry> last() const { return empty() ? std::nullopt : std::optional{Entry{entries_.back()}}; }
  std::optional<Entry> find(Id id) const;
  size_t count_before(Id id) const { return id <= first_id_ ? 0 : seek(entries_, id).position(); }
  Slice slice(IdRange range, size_t limit, Direction direction = Direction::forward) const {
    return {entries_, range, limit, direction};
  }
  /// How many entries approximate trimming removes at a time: 100, or fewer if they are large.
  size_t chunk_size() const;

  /// Where a group stands once it has read `next`, the entry after `progress`.
  Progress advance(Progress progress, Id next) const;
  /// How many entries a group has yet to read. Nothing if deletions hide that from the counters.
  std::optional<int64_t> lag(Progress progress) const;

  /// The entry's id must be above `history.last_id`.
  void append(Entry entry);
  void erase_oldest(size_t count);
  /// The entry must exist.
  void erase(Id id);
  /// The same for one that every group has read. It leaves no mark in the history, so lags stay known.
  void erase_consumed(Id id);

  Millis next_alarm() const { return std::min(wakeups.next_alarm(), idempotency.next_alarm()); }

  /// An empty stream stays, with its history and groups.
  static bool vanishes() { return false; }
  void save(Writer& writer) const { writer(history, entries_, first_id_, groups, idempotency); }
  void load(Reader& reader) {
    reader(history, entries_, first_id_, groups, idempotency);
    wakeups.attend_to_policies(groups);
  }

 private:
  void refresh_first_id() { first_id_ = empty() ? Id{} : first()->id(); }
  bool has_gap_from(Id id) const;
  int64_t count_added_through(Id id) const;

  Tree entries_;
  Id first_id_;  // Each delivery needs it, and the first page of a backlog is cold.
};

}  // namespace millrace::streams
