#pragma once

#include <variant>
#include <vector>

#include "broker/keyspace/keyspace.h"

namespace millrace {

class Engine;

/// What waits in a queue for its consumers.
struct Backlog {
  size_t depth = 0;
  size_t bytes = 0;
};

/// Named facts about a queue, for QINFO and for metrics. A fact is nothing, a number, a text or a list of words.
class Report {
 public:
  using Fact = std::variant<std::monostate, int64_t, Bytes, std::vector<Bytes>>;

  /// `name` is a literal.
  void add(View name, Fact fact) { facts_.emplace_back(name, std::move(fact)); }
  void add(View name, size_t count) { add(name, Fact{static_cast<int64_t>(count)}); }
  void add(View name, int64_t number) { add(name, Fact{number}); }
  const auto& facts() const { return facts_; }

 private:
  std::vector<std::pair<View, Fact>> facts_;
};

/// How a group of consumers stands.
struct GroupVitals {
  Bytes name;
  size_t lag = 0;
  size_t pending = 0;
  size_t consumers = 0;
  std::optional<Millis> oldest_at;
  uint64_t dead = 0;
  std::optional<Bytes> dead_key;
  bool is_paused = false;
};

/// What the dashboard and the metrics keep of each queue. None of it changes but by an effect.
struct Vitals {
  static constexpr size_t max_groups = 1000;

  Backlog backlog;
  std::optional<Millis> oldest_at;
  size_t scheduled = 0;
  size_t held = 0;
  /// When the first scheduled message that is not held falls due.
  std::optional<Millis> next_due;
  std::vector<GroupVitals> groups;
  /// Whether something is missing for want of a page.
  bool is_estimate = false;
};

/// A page may have to be read from disk. Without them, times are unknown and a stream's backlog is an estimate.
enum class Effort : uint8_t { counters, pages };

/// The facet of a type that serves as a queue. None of it may read the whole of a large value.
struct Queueing {
  Backlog (*backlog)(const Value&);
  /// When the oldest message of the backlog arrived. Null, or nothing, if that is not known.
  std::optional<Millis> (*oldest_at)(const Value&) = nullptr;
  /// Adds what only this type knows. It may be null.
  void (*report)(const Value&, Engine&, Report&) = nullptr;

  /// What QINFO calls the parts of this type, if it has any: "MEMBER", "GROUP".
  View part_keyword;
  /// Returns false if there is no such part.
  bool (*report_part)(const Value&, View name, Engine&, Report&) = nullptr;

  /// Runs after the key has been given a limit with DELACKED. It may be null.
  void (*delete_acknowledged)(Keyspace&, const KeyName&) = nullptr;

  /// Null if the backlog is all there is to say, and takes no page.
  Vitals (*vitals)(const Value&, Effort) = nullptr;
};

}  // namespace millrace
