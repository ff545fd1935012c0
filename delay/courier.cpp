#include "delay/courier.h"

#include <fmt/format.h>

#include "broker/engine/engine.h"
#include "delay/action.h"
#include "delay/effects.h"
#include "delay/quote.h"
#include "delay/recurrence.h"

namespace millrace::delay {
namespace {

constexpr size_t steps_per_turn = 64;
constexpr std::chrono::seconds time_to_subscribe{5};

Bytes lane_for(const Action& action) {
  return action.publishes() ? Bytes{lanes::channels} : lanes::of_key(action.target());
}

bool is_behind_held(const Agenda& agenda, const Agenda::Item& item, const Action& action) {
  if (!agenda.holds_any()) return false;
  const auto held = agenda.first_in(lane_for(action));
  return held && Entry{held->score, held->member} < Entry{item.score, item.member};
}

}  // namespace

void Courier::close_channels() { channels_open_ = engine_.clock().monotonic() + time_to_subscribe; }

void Courier::serve(const Write<SortedSet>& set) {
  drop_lapsed();
  corrector_.serve(set);
  set->prefetch_due(engine_.now(), steps_per_turn);
  for (size_t steps = deliver_run(set); steps < steps_per_turn && step(set);) ++steps;
  drop_lapsed();
  if (!holds_.empty() && !set->agenda().holds_any()) holds_.erase({set.db(), Bytes{set.name()}});
}

// One-shots that go through are by far the most, and removing them together costs half as much. The first action that
// is anything else is left to `step`.
size_t Courier::deliver_run(const Write<SortedSet>& set) {
  if (set->agenda().holds_any()) return 0;
  const size_t count = set->agenda().walk_main_lane(steps_per_turn, [&](const Agenda::Item& item) {
    if (!is_due(item)) return false;
    const Action action{item.action};
    if (!action.rule().empty() || send(set.db(), action, action.words())) return false;
    set.announce(SortedSet::event_class, Remove::event());
    return true;
  });
  if (count > 0) set.emit(RemoveDelivered{count});
  return count;
}

// Held actions fell due before the others, so they go first.
bool Courier::step(const Write<SortedSet>& set) {
  if (set->agenda().holds_any()) {
    if (const auto lane = holds_of(set).take_retry(engine_.now())) {
      retry(set, *lane);
      return true;
    }
  }
  const auto item = set->agenda().first_in(lanes::main);
  if (!item || !is_due(*item)) return false;
  deliver_or_hold(set, *item, lanes::main);
  return true;
}

// An action that leaves its lane makes that one to try again, so this comes back for the next.
void Courier::retry(const Write<SortedSet>& set, View lane) {
  const auto item = set->agenda().first_in(lane);
  if (!item) {
    holds_of(set).forget(lane);
  } else if (!is_due(*item)) {
    // The clock has stepped back, so it waits for its time again.
    set.emit(Hold{item->member, lanes::main});
  } else {
    deliver_or_hold(set, *item, lane);
  }
}

// The item is the first of `lane`.
void Courier::deliver_or_hold(const Write<SortedSet>& set, const Agenda::Item& item, View lane) {
  const Action action{item.action};
  if (is_behind_held(set->agenda(), item, action)) {
    // The first of that lane is awaiting its own obstacle already.
    set.emit(Hold{item.member, lane_for(action)});
  } else if (const auto obstacle = deliver(set, item, action)) {
    await(set, *obstacle);
    if (obstacle->lane != lane) set.emit(Hold{item.member, obstacle->lane});
  }
}

// No commit comes between the command's effects and the member's, so a crash keeps both or neither.
std::optional<Courier::Obstacle> Courier::deliver(const Write<SortedSet>& set, const Agenda::Item& item,
                                                  const Action& action) {
  if (!action.rule().empty()) return deliver_by_rule(set, item, action);
  auto obstacle = send(set.db(), action, action.words());
  if (!obstacle) set.emit(Remove{item.member});
  return obstacle;
}

std::optional<Courier::Obstacle> Courier::deliver_by_rule(const Write<SortedSet>& set, const Agenda::Item& item,
                                                          const Action& action) {
  const Millis now = engine_.now();
  const Plan plan = Plan::decode(action.rule());
  const Rule& rule = plan.rule;
  const Zone* zone = zones_.find(rule.zone);
  if (zone == nullptr) return Obstacle{lanes::of_zone(rule.zone), "the time zone " + quote(rule.zone) + " is gone"};

  const Turn turn = rule.recurs() ? take_turn(plan, *zone, item.score, now) : Turn{stamp_for(item.score, now)};
  if (turn.fires) {
    absl::InlinedVector<View, 16> words{action.words().begin(), action.words().end()};
    const fmt::format_int due_time{*turn.fires};
    if (!rule.stamp.empty()) words.insert(words.end(), {rule.stamp, {due_time.data(), due_time.size()}});
    if (auto obstacle = send(set.db(), action, words)) return obstacle;
  }
  if (turn.next) {
    set.emit(Reschedule{{static_cast<double>(turn.next->tick), item.member}, Plan{rule, *turn.next}.encode()});
    note_time(set, now);
  } else {
    set.emit(Remove{item.member});
  }
  return std::nullopt;
}

std::optional<Courier::Obstacle> Courier::send(int db, const Action& action, Words words) {
  if (action.publishes() && engine_.clock().monotonic() < channels_open_) {
    return Obstacle{lane_for(action), "the broker has just started, and subscribers may still be connecting"};
  }
  try {
    engine_.run_internal(db, words);
  } catch (const CommandError& error) {
    return Obstacle{lane_for(action), error.what()};
  }
  return std::nullopt;
}

bool Courier::is_due(const Agenda::Item& item) const { return item.score <= static_cast<double>(engine_.now()); }

void Courier::await(const Write<SortedSet>& set, const Obstacle& obstacle) {
  Holds& holds = holds_of(set);
  holds.explain(obstacle.lane, obstacle.reason);
  if (lanes::is_of_key(obstacle.lane)) {
    holds.await_change(obstacle.lane);
  } else if (obstacle.lane == lanes::channels) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(channels_open_ - engine_.clock().monotonic());
    holds.await_time(obstacle.lane, engine_.now() + std::max<Millis>(left.count(), 1));
  } else {
    holds.await_time(obstacle.lane, engine_.now() + Holds::longest_wait);
  }
}

Holds& Courier::holds_of(const Write<SortedSet>& set) {
  return holds_.try_emplace({set.db(), Bytes{set.name()}}, engine_.keyspace(), set, lapsed_).first->second;
}

// A watcher must not unwatch while it is being told of a change, so it is left until the next alarm.
void Courier::drop_lapsed() {
  for (const Holds* holds : lapsed_) holds_.erase(holds->key());
  lapsed_.clear();
}

}  // namespace millrace::delay
