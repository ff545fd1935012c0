#pragma once

#include <compare>
#include <deque>
#include <optional>
#include <variant>
#include <vector>

#include "broker/keyspace/key.h"

namespace millrace {
struct Call;
}

// Values as plain data, between the features that hold them and the file formats that carry them. A form owns no
// bytes: its views point into the value or input that it was made from, or into an Arena.
//
// A form is sound if it keeps the promises made here. Every collection but a stream has at least one element.
namespace millrace::neutral {

/// Owns the bytes that a form needs and its source does not hold as they are.
class Arena {
 public:
  Bytes& spare() { return kept_.emplace_back(); }
  View keep(Bytes bytes) { return spare() = std::move(bytes); }

 private:
  std::deque<Bytes> kept_;
};

struct String {
  View bytes;
};

struct List {
  std::vector<View> elements;
};

struct Set {
  std::vector<View> members;  // No two are equal.
};

struct Hash {
  struct Field {
    View name;  // No two are equal.
    View value;
    Millis expires_at = never;  // Not negative.
  };

  std::vector<Field> fields;
};

struct SortedSet {
  struct Member {
    View name;                 // No two are equal.
    double score;              // Not NaN.
    std::vector<View> action;  // The words of its scheduled command, if it has one. Only the type can judge them.
  };

  std::vector<Member> members;
};

/// Times and counts are not negative, but for the -1 that is named. No entry, pending or not, has the id 0-0.
struct Stream {
  struct Id {
    uint64_t millis = 0;
    uint64_t sequence = 0;

    friend auto operator<=>(const Id&, const Id&) = default;
  };

  struct Entry {
    Id id;
    std::vector<View> words;  // At least one field and value, in turn.
  };

  struct Pending {
    Id id;  // No two in a group are equal.
    Millis delivered_at = 0;
    uint64_t deliveries = 0;
    Millis term = 0;         // Under a policy, the length of its lease if that is not the policy's.
    uint64_t order_key = 0;  // Under a policy, a hash of its ORDERBY value, if it has one.
  };

  /// A pending entry that no consumer has.
  struct Released {
    enum class Fate : uint8_t { retry, used_up, fatal };

    Id id;  // No other pending entry of the group has it.
    uint64_t deliveries = 0;
    // The rest have these values unless the group has a policy.
    Fate fate = Fate::retry;
    Millis ready_at = 0;
    size_t last_owner = 0;  // Its place among the group's consumers, from 1. Zero if there is none.
    uint64_t order_key = 0;
  };

  struct Parked {
    Id id;  // No two in a group are equal.
    uint64_t order_key = 0;
  };

  /// Only the type can judge the policy, and whether the terms and order keys fit it.
  struct Supervision {
    View policy;  // Not empty.
    int64_t dead = 0;
    int64_t lost = 0;
    std::vector<Parked> parked;
  };

  struct Consumer {
    View name;  // No two in a group are equal.
    Millis seen_at = 0;
    Millis active_at = -1;  // -1 if it never was.
    std::vector<Pending> pending;
  };

  struct Group {
    View name;  // No two are equal.
    Id last_delivered;
    int64_t entries_read = -1;  // -1 if unknown.
    std::vector<Consumer> consumers;
    std::vector<Released> released;  // In the order in which they are to be taken again.
    std::optional<Supervision> supervision;
  };

  /// What XADD remembers of the messages that it was asked to add only once.
  struct Idempotency {
    static constexpr int64_t max_seconds = 86'400;
    static constexpr int64_t max_size = 10'000;

    struct Message {
      View name;  // Not empty, and no two of a producer are equal.
      Id id;
    };

    struct Producer {
      View name;                      // Not empty, and no two are equal.
      std::vector<Message> messages;  // Oldest first. At most `size`.
    };

    int64_t seconds = 100;  // From 1 to `max_seconds`.
    int64_t size = 100;     // From 1 to `max_size`.
    std::vector<Producer> producers;
    int64_t added = 0;
    int64_t duplicates = 0;
  };

  std::vector<Entry> entries;  // In rising order of id.
  Id last_id;                  // At least that of every entry, and `max_deleted`.
  Id max_deleted;
  int64_t entries_added = 0;  // At least the number of entries.
  std::vector<Group> groups;
  std::optional<Idempotency> idempotency;  // Nothing stands for a new stream's.
};

/// Only the type can read or judge these bytes.
struct BloomFilter {
  View image;
};

using Form = std::variant<String, List, Set, Hash, SortedSet, Stream, BloomFilter>;

/// The facet that takes a type to and from one of the forms.
struct Conversion {
  size_t form_index;
  /// The form holds until the value changes.
  Form (*describe)(const Value&, Arena&);
  /// Throws CorruptData, or refuses, if a sound form cannot be built under this key. It changes no value.
  void (*check)(const Form&, Call&, View key);
  /// Emits the effects that make a key, which must not exist, hold a form that is sound and has been checked.
  void (*build)(const Form&, Keyspace&, const KeyName&);
};

template <class Own>
void accept_any(const Own& /*form*/, Call& /*call*/, View /*key*/) {}

/// Makes the facet from functions on a type's own terms.
template <ValueType T, class Own, Own (*Describe)(const T&, Arena&), void (*Build)(const Own&, const Write<T>&),
          void (*Check)(const Own&, Call&, View key) = accept_any<Own>>
Conversion conversion() {
  return {
      .form_index = Form{Own{}}.index(),
      .describe = [](const Value& value, Arena& arena) { return Form{Describe(content_of<T>(value), arena)}; },
      .check = [](const Form& form, Call& call, View key) { Check(std::get<Own>(form), call, key); },
      .build = [](const Form& form, Keyspace& keyspace,
                  const KeyName& key) { Build(std::get<Own>(form), {keyspace, key.db, key.name}); },
  };
}

}  // namespace millrace::neutral
