#pragma once

#include "broker/keyspace/events.h"
#include "broker/store/table.h"
#include "delay/agenda.h"
#include "delay/score.h"

namespace millrace::delay {

struct Entry {
  double score;
  View member;

  auto operator<=>(const Entry&) const = default;
};

enum class End : uint8_t { min, max };
constexpr std::array<View, 2> keywords(End /*unused*/) { return {"MIN", "MAX"}; }

/// A run of ranks, which count from the lowest score.
struct Ranks {
  size_t first = 0;
  size_t count = 0;

  /// Up to `limit` of them, starting `distance` in from an end.
  Ranks part(End from, size_t distance, size_t limit) const {
    if (distance >= count) return {};
    const size_t kept = std::min(limit, count - distance);
    return {from == End::min ? first + distance : first + count - distance - kept, kept};
  }
};

/// Members in order of score, and then of their bytes. Any of them may have an action, which is due at its score.
class SortedSet {
 public:
  static constexpr uint8_t type_id = 3;
  static constexpr View type_name = "zset";
  static constexpr EventClass event_class = EventClass::zset;
  static constexpr bool is_queue = true;

  size_t size() const { return order_.size(); }
  Ranks all() const { return {0, size()}; }
  std::optional<double> score_of(View member) const {
    const auto state = members_.find(member);
    return state ? std::optional{ScoreKey::read(*state)} : std::nullopt;
  }
  Entry at(size_t rank) const { return entry_of(order_.at(rank)); }
  /// How many entries are less than this one.
  size_t rank_of(Entry entry) const;
  /// How many entries have a lower score.
  size_t count_below(ScoreKey score) const { return order_.lower_bound(score.view()).position(); }

  /// Visits entries from one end of `ranks` to the other. `visit` may return false to stop.
  template <class Visitor>
  void walk(Ranks ranks, End from, Visitor visit) const {
    if (ranks.count == 0) return;
    for (auto at = order_.seek(ranks.part(from, 0, 1).first);; from == End::min ? at.next() : at.previous()) {
      if constexpr (std::is_void_v<std::invoke_result_t<Visitor, Entry>>) {
        visit(entry_of(*at));
      } else if (!visit(entry_of(*at))) {
        return;
      }
      if (--ranks.count == 0) return;
    }
  }
  /// As `Table::scan`.
  uint64_t scan(uint64_t cursor, absl::FunctionRef<void(Entry)> visit) const;

  const Tree& order() const { return order_; }
  const Agenda& agenda() const { return agenda_; }
  /// The member must exist.
  std::optional<View> action_of(View member) const;
  /// The member must have an action.
  View lane_of(View member) const { return place_of(member).lane; }
  /// The length of the members, and the stored size of their commands.
  size_t bytes() const { return order_.bytes() - size() * ScoreKey::size + agenda_.command_bytes(); }
  /// A hint that up to `limit` of the members that are due will soon be removed.
  void prefetch_due(Millis now, size_t limit) const;
  /// The highest serial number in an id that QDELAY has chosen for this set.
  uint64_t last_serial() const { return last_serial_; }

  /// The member must be new.
  void add(Entry entry) { insert(entry, {}); }
  /// Adds or replaces a member, with an action.
  void schedule(Entry entry, View action, uint64_t serial);
  /// The members of these must exist. A new score puts a held action back in the main lane.
  void rescore(Entry entry);
  /// The same by the broker's own doing, for a member with an action, which gets another rule.
  void reschedule(Entry entry, View rule);
  void hold(View member, View lane);
  void erase(View member);
  void erase(Ranks ranks);
  /// Erases the members whose actions are the first of the main lane.
  void erase_first_scheduled(size_t count);
  /// Takes constant time, since members keep their lanes: a lane counts only if the agenda has an action there.
  void drop_actions() { agenda_ = {}; }

  void report_to(const std::shared_ptr<Retries>& retries) { agenda_.report_to(retries); }
  void set_computed_at(Millis time) { agenda_.set_computed_at(time); }
  void set_clock_check(const ClockCheck& check) { agenda_.set_clock_check(check); }

  Millis next_alarm() const { return agenda_.next_alarm(); }
  bool vanishes() const { return order_.empty(); }
  void save(Writer& writer) const;
  void load(Reader& reader);

 private:
  static Entry entry_of(View record) { return {ScoreKey::read(record), record.substr(ScoreKey::size)}; }

  Agenda::Place place_of(View member) const;
  Tree::Cursor find(Entry entry) const;
  void insert(Entry entry, View lane);
  void move(Entry entry, absl::FunctionRef<View(View rule)> change);
  void cancel(const Agenda::Place& place);

  Table members_;  // Each has its score, followed by the lane of its action if it has one.
  Tree order_;     // Each record is a score and a member.
  Agenda agenda_;
  uint64_t last_serial_ = 0;
};

}  // namespace millrace::delay
