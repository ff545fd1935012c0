#include "delay/courier.h"

#include <fmt/format.h>

#include "broker/commands/quote.h"
#include "broker/limits/admission.h"
#include "broker/shortage/rationing.h"
#include "delay/action.h"
#include "delay/effects.h"
#include "delay/recurrence.h"

namespace millrace::delay {
namespace {

constexpr size_t steps_per_turn = 64;
constexpr std::chrono::seconds time_to_subscribe{5};
constexpr Millis wait_in_shortage = 100;

Bytes lane_for(const Action& action) {
  return action.publishes() ? Bytes{lanes::channels} : lanes::of_key(action.target());
}

limits::Claim claim_of(const Agenda::Item& item, const Action& action) {
  return {action.target(), action.target_type(), item.score};
}

bool is_behind_held(const Agenda& agenda, const Agenda::Item& item, const Action& action) {
  if (!agenda.holds_any()) return false;
  const auto held = agenda.first_in(lane_for(action));
  return held && Entry{held->score, held->member} < Entry{item.score, item.member};
}

}  // namespace

Courier::Courier(Engine& engine, Zones& zones)
    : engine_{engine}, lines_{engine.admission().held_lines()}, zones_{zones}, corrector_{engine, zones} {}

void Courier::close_channels() { channels_open_ = engine_.clock().monotonic() + time_to_subscribe; }

void Courier::serve(const Write<SortedSet>& set) {
  end_holds_if_none(set);
  corrector_.serve(set);
  set->prefetch_due(engine_.now(), steps_per_turn);
  for (size_t steps = deliver_run(set); steps < steps_per_turn && step(set);) ++steps;
  end_holds_if_none(set);
}

// One-shots that go through are by far the most, and removing them together costs half as much. The first action that
// is anything else is left to `step`.
size_t Courier::deliver_run(const Write<SortedSet>& set) {
  if (set->agenda().holds_any()) return 0;
  const size_t count = set->agenda().walk_main_lane(steps_per_turn, [&](const Agenda::Item& item) {
    if (!is_due(item)) return false;
    const Action action{item.action};
    if (!action.rule().empty() || send(set, item, action, action.words())) return false;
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
    holds_of(set).holder().leave(lane);
  } else if (lanes::is_of_limit(lane)) {
    reconsider(set, lane, item->member);
  } else if (!is_due(*item)) {
    // The clock has stepped back, so it waits for its time again.
    set.emit(Hold{item->member, lanes::main});
  } else {
    deliver_or_hold(set, *item, lane);
  }
}

// The limit has changed, so all that were too large go back to their places among those held for the target. That ends
// before any is tried, as lanes are taken in order.
void Courier::reconsider(const Write<SortedSet>& set, View lane, View member) {
  const Bytes destination = lanes::of_key(lanes::name_of(lane));
  set.emit(Hold{member, destination});
  Holds holds = holds_of(set);
  holds.retry_at_once(lane);
  holds.retry_at_once(destination);
}

// The item is the first of `lane`.
void Courier::deliver_or_hold(const Write<SortedSet>& set, const Agenda::Item& item, View lane) {
  const Action action{item.action};
  if (is_behind_held(set->agenda(), item, action)) {
    // The first of that lane is awaiting its own obstacle already.
    set.emit(Hold{item.member, lane_for(action)});
  } else if (const auto obstacle = deliver(set, item, action)) {
    await(set, *obstacle, claim_of(item, action));
    if (obstacle->lane != lane) set.emit(Hold{item.member, obstacle->lane});
  }
}

// No commit comes between the command's effects and the member's, so a crash keeps both or neither.
std::optional<Courier::Obstacle> Courier::deliver(const Write<SortedSet>& set, const Agenda::Item& item,
                                                  const Action& action) {
  if (!action.rule().empty()) return deliver_by_rule(set, item, action);
  auto obstacle = send(set, item, action, action.words());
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

  // A one-shot only moves its payload, but a recurring action is a producer.
  if (const View refusal = rule.recurs() ? engine_.rationing().refusal_for(item.action.size()) : View{};
      !refusal.empty()) {
    return Obstacle{Bytes{lanes::shortage}, Bytes{refusal}};
  }

  const Turn turn = rule.recurs() ? take_turn(plan, *zone, item.score, now) : Turn{stamp_for(item.score, now)};
  if (turn.fires) {
    absl::InlinedVector<View, 16> words{action.words().begin(), action.words().end()};
    const fmt::format_int due_time{*turn.fires};
    if (!rule.stamp.empty()) words.insert(words.end(), {rule.stamp, {due_time.data(), due_time.size()}});
    if (auto obstacle = send(set, item, action, words)) return obstacle;
  }
  if (turn.next) {
    set.emit(Reschedule{{static_cast<double>(turn.next->tick), item.member}, Plan{rule, *turn.next}.encode()});
    note_time(set, now);
  } else {
    set.emit(Remove{item.member});
  }
  return std::nullopt;
}

std::optional<Courier::Obstacle> Courier::send(const Write<SortedSet>& set, const Agenda::Item& item,
                                               const Action& action, Words words) {
  if (action.publishes() && engine_.clock().monotonic() < channels_open_) {
    return Obstacle{lane_for(action), "the broker has just started, and subscribers may still be connecting"};
  }
  if (!lines_.empty() && !action.publishes() &&
      lines_.is_behind(set.db(), set.name(), lane_for(action), claim_of(item, action))) {
    return Obstacle{lane_for(action)};
  }
  try {
    engine_.run_internal(set.db(), words);
  } catch (const limits::TooLarge& error) {
    return Obstacle{lanes::of_limit(action.target()), error.what()};
  } catch (const CommandError& error) {
    return Obstacle{lane_for(action), error.what()};
  }
  return std::nullopt;
}

bool Courier::is_due(const Agenda::Item& item) const { return item.score <= static_cast<double>(engine_.now()); }

void Courier::await(const Write<SortedSet>& set, const Obstacle& obstacle, const limits::Claim& claim) {
  Holds holds = holds_of(set);
  if (lanes::is_of_key(obstacle.lane)) {
    holds.holder().wait(obstacle.lane, claim, obstacle.reason);
  } else if (lanes::is_of_limit(obstacle.lane)) {
    holds.holder().wait_for_limit(obstacle.lane, claim.target, obstacle.reason);
  } else if (obstacle.lane == lanes::channels) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(channels_open_ - engine_.clock().monotonic());
    holds.await_time(obstacle.lane, engine_.now() + std::max<Millis>(left.count(), 1), obstacle.reason);
  } else {
    const Millis wait = obstacle.lane == lanes::shortage ? wait_in_shortage : Holds::longest_wait;
    holds.await_time(obstacle.lane, engine_.now() + wait, obstacle.reason);
  }
}

void Courier::end_holds_if_none(const Write<SortedSet>& set) {
  if (limits::Holder* holder = lines_.find(set.db(), set.name()); holder && !set->agenda().holds_any()) {
    lines_.dismiss(*holder);
  }
}

}  // namespace millrace::delay
