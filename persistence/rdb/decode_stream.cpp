#include <map>

#include "broker/base/text.h"
#include "persistence/rdb/codec.h"
#include "persistence/rdb/distinct.h"
#include "persistence/rdb/packs.h"

namespace millrace::rdb {
namespace {

using Stream = neutral::Stream;
using Id = Stream::Id;
using Idempotency = Stream::Idempotency;
/// A group's pending entries that no consumer has claimed so far.
using Unclaimed = std::map<Id, Stream::Pending>;

Id take_id(Input& input) { return {input.take_length(), input.take_length()}; }
Id take_raw_id(ByteInput& input) { return {input.take_big_endian(8), input.take_big_endian(8)}; }

int64_t at_least(int64_t min, uint64_t bits) {
  require(static_cast<int64_t>(bits) >= min, "a time or count is negative");
  return static_cast<int64_t>(bits);
}

/// The elements of one listpack of entries.
///
/// It starts with how many entries are live, how many are deleted, a count of field names, those names and a zero.
/// An entry is its flags, how far both halves of its id are from the node's, and then either a value for each of the
/// node's fields or a count of its own fields with their names and values. Last is the number of its other elements.
class Node {
 public:
  explicit Node(Input& input) : input_{input} {
    ByteInput key{input.take_string()};
    base_ = take_raw_id(key);
    require(key.size() == 0, "a stream node has a wrong key");
    elements_ = take_listpack(input);
    rest_ = elements_;
  }

  void append_to(std::vector<Stream::Entry>& entries) {
    const int64_t live = take_integer();
    const int64_t deleted = take_integer();
    fields_ = take_run(1);
    require(take_integer() == 0, "a stream node has a wrong header");

    const int64_t before = std::ssize(entries);
    int64_t count = 0;
    for (; !rest_.empty(); ++count) {
      const size_t left = rest_.size();
      const int64_t flags = take_integer();
      Stream::Entry entry = take_entry(flags);
      const size_t used = left - rest_.size();
      require(std::cmp_equal(take_integer(), used), "a stream entry has a wrong size");
      if ((flags & entry_deleted) == 0) entries.push_back(std::move(entry));
    }
    require(live == std::ssize(entries) - before && deleted == count - live, "a stream node has a wrong count");
  }

 private:
  Stream::Entry take_entry(int64_t flags) {
    Stream::Entry entry{{base_.millis + take_integer(), base_.sequence + take_integer()}};
    if ((flags & entry_has_node_fields) == 0) {
      const auto words = take_run(2);
      entry.words.assign(words.begin(), words.end());
    } else {
      for (const View field : fields_) {
        input_.expand_by(field.size());
        entry.words.insert(entry.words.end(), {field, take(1).front()});
      }
    }
    require(!entry.words.empty(), "a stream entry has no field");
    return entry;
  }

  std::span<const View> take(size_t count) {
    require(count <= rest_.size(), "a stream node is cut short");
    return std::exchange(rest_, rest_.subspan(count)).first(count);
  }
  // A count, and then that many times `width` elements.
  std::span<const View> take_run(size_t width) { return take(width * at_least(0, take_integer())); }
  int64_t take_integer() {
    const std::optional<int64_t> number = parse_integer(take(1).front());
    if (!number) throw CorruptData{"a stream node has text in place of a number"};
    return *number;
  }

  Input& input_;
  Id base_;
  std::vector<View> elements_;
  std::span<const View> rest_;
  std::span<const View> fields_;
};

// Gives the last piece of the entries, as a stream that has lost none.
Stream take_entries(Input& input) {
  Stream piece;
  for (size_t left = input.take_count(); left > 0; --left) {
    if (input.is_piece_full()) {
      input.hand_over(std::exchange(piece, {.last_id = piece.last_id, .entries_added = piece.entries_added}));
    }
    const size_t known = piece.entries.size();
    Node{input}.append_to(piece.entries);
    for (const Stream::Entry& entry : std::span{piece.entries}.subspan(known)) {
      require(std::exchange(piece.last_id, entry.id) < entry.id, "a stream's entries are out of order");
      ++piece.entries_added;
    }
  }
  require(std::cmp_equal(input.take_length(), piece.entries_added), "a stream has a wrong length");
  return piece;
}

Unclaimed take_pending(Input& input) {
  Unclaimed pending;
  for (size_t left = input.take_count(); left > 0; --left) {
    const Stream::Pending row{take_raw_id(input), at_least(0, input.take<uint64_t>()), input.take_length()};
    require(row.deliveries <= INT64_MAX, "a count of deliveries is negative");
    require(row.id != Id{} && pending.emplace(row.id, row).second, "a pending id is zero, or is there twice");
  }
  return pending;
}

void take_claims(Input& input, Unclaimed& unclaimed, std::vector<Stream::Pending>& claimed) {
  for (size_t left = input.take_count(); left > 0; --left) {
    const auto row = unclaimed.extract(take_raw_id(input));
    require(!row.empty(), "a consumer holds an id that is not pending, or is another's");
    claimed.push_back(row.mapped());
  }
}

std::vector<Stream::Released> take_released(Input& input, Unclaimed& unclaimed) {
  std::vector<Stream::Pending> rows;
  take_claims(input, unclaimed, rows);
  std::vector<Stream::Released> released;
  released.reserve(rows.size());
  for (const Stream::Pending& row : rows) released.push_back({row.id, row.deliveries});
  return released;
}

// The policy, which is empty if there is none. Then two counts, more of each consumer's pending entries and of the
// released ones, in the order in which they came before, and the parked ids.
void take_supervision(Input& input, Stream::Group& group) {
  const View policy = input.take_string();
  if (policy.empty()) return;
  Stream::Supervision supervision{policy, at_least(0, input.take_length()), at_least(0, input.take_length())};
  for (Stream::Consumer& consumer : group.consumers) {
    for (Stream::Pending& row : consumer.pending) {
      row.term = at_least(0, input.take_length());
      row.order_key = input.take_length();
    }
  }
  for (Stream::Released& row : group.released) {
    row.fate = input.take<Stream::Released::Fate>();
    row.ready_at = at_least(0, input.take_length());
    row.last_owner = input.take_length();
    row.order_key = input.take_length();
    require(row.fate <= Stream::Released::Fate::fatal, "a released entry has an unknown fate");
    require(row.last_owner <= group.consumers.size(), "a released entry names no consumer");
  }
  for (size_t left = input.take_count(); left > 0; --left) {
    supervision.parked.push_back({take_id(input), input.take_length()});
    require(supervision.parked.back().id != Id{}, "a parked id is zero");
  }
  require_distinct(supervision.parked, &Stream::Parked::id);
  group.supervision = std::move(supervision);
}

Stream::Group take_group(Input& input, ValueKind kind) {
  Stream::Group group{input.take_string(), take_id(input)};
  if (kind >= ValueKind::stream_with_counters) group.entries_read = at_least(-1, input.take_length());
  Unclaimed unclaimed = take_pending(input);
  for (size_t left = input.take_count(); left > 0; --left) {
    Stream::Consumer consumer{input.take_string(), at_least(0, input.take<uint64_t>())};
    const bool has_active_time = kind >= ValueKind::stream_with_active_times;
    consumer.active_at = has_active_time ? at_least(-1, input.take<uint64_t>()) : consumer.seen_at;
    take_claims(input, unclaimed, consumer.pending);
    group.consumers.push_back(std::move(consumer));
  }
  if (kind >= ValueKind::stream_with_released) group.released = take_released(input, unclaimed);
  if (kind == ValueKind::stream_with_policies) take_supervision(input, group);
  require(unclaimed.empty(), "a pending id has no consumer");
  require_distinct(group.consumers, &Stream::Consumer::name);
  return group;
}

int64_t take_setting(Input& input, int64_t max) {
  const uint64_t setting = input.take_length();
  require(setting >= 1 && std::cmp_less_equal(setting, max), "a setting of idempotent adds is out of range");
  return static_cast<int64_t>(setting);
}

Idempotency::Producer take_producer(Input& input, int64_t max_messages) {
  Idempotency::Producer producer{input.take_string()};
  for (size_t left = input.take_count(); left > 0; --left) {
    input.expand_by(producer.name.size());
    producer.messages.push_back({input.take_string(), take_id(input)});
    require(!producer.name.empty() && !producer.messages.back().name.empty(), "a producer or message has no name");
  }
  require(std::ssize(producer.messages) <= max_messages, "a producer has more messages than are kept");
  require_distinct(producer.messages, &Idempotency::Message::name);
  return producer;
}

Idempotency take_idempotency(Input& input) {
  Idempotency state{take_setting(input, Idempotency::max_seconds), take_setting(input, Idempotency::max_size)};
  for (size_t left = input.take_count(); left > 0; --left) state.producers.push_back(take_producer(input, state.size));
  require_distinct(state.producers, &Idempotency::Producer::name);
  state.added = at_least(0, input.take_length());
  state.duplicates = at_least(0, input.take_length());
  return state;
}

}  // namespace

neutral::Stream take_stream(Input& input, ValueKind kind) {
  Stream stream = take_entries(input);
  const int64_t length = stream.entries_added;
  const Id last_entry = std::exchange(stream.last_id, take_id(input));
  if (kind >= ValueKind::stream_with_counters) {
    take_id(input);  // That of the first entry.
    stream.max_deleted = take_id(input);
    stream.entries_added = at_least(0, input.take_length());
  }
  require(stream.entries_added >= length, "a stream has more entries than were added");
  require(stream.last_id >= std::max(stream.max_deleted, last_entry), "a stream has had entries after its last id");

  for (size_t left = input.take_count(); left > 0; --left) stream.groups.push_back(take_group(input, kind));
  require_distinct(stream.groups, &Stream::Group::name);
  if (kind >= ValueKind::stream_with_producers) stream.idempotency = take_idempotency(input);
  return stream;
}

}  // namespace millrace::rdb
