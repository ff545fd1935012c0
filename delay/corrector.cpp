#include "delay/corrector.h"

#include <spdlog/spdlog.h>

#include "broker/engine/engine.h"
#include "delay/action.h"
#include "delay/effects.h"
#include "delay/recurrence.h"

namespace millrace::delay {
namespace {

constexpr std::chrono::milliseconds largest_step_sat_out = std::chrono::hours{3};
// Every set finds the same correction.
constexpr std::chrono::minutes time_between_logs{1};

}  // namespace

void note_time(const Write<SortedSet>& set, Millis now) {
  if (set.exists() && now > set->agenda().computed_at()) set.emit(NoteTime{now});
}

Duration Corrector::lead() const { return engine_.clock().wall() - engine_.clock().monotonic().time_since_epoch(); }

void Corrector::watch_clock() {
  const Duration before = std::exchange(lead_, lead());
  if (before - lead_ <= largest_step_sat_out) return;
  ++era_;
  log_correction(before - lead_);
}

void Corrector::log_correction(Duration step) {
  const Instant now = engine_.clock().monotonic();
  if (logged_at_ && now - *logged_at_ < time_between_logs) return;
  logged_at_ = now;
  spdlog::warn("The clock has been set back by {} minutes or more, so recurring schedules are recomputed",
               std::chrono::floor<std::chrono::minutes>(step).count());
}

void Corrector::serve(const Write<SortedSet>& set) {
  const Millis computed_at = set->agenda().computed_at();
  if (computed_at == 0) return;
  watch_clock();
  const Millis now = engine_.now();
  ClockCheck check = set->agenda().clock_check();
  if (check.era != 0 && check.era != era_) check.cursor = 0;
  if (!check.cursor && computed_at - now > largest_step_sat_out.count()) {
    check.cursor = 0;
    log_correction(std::chrono::milliseconds{std::min(computed_at - now, INT64_MAX / 1'000'000)});
  }
  check.era = era_;

  if (check.cursor) {
    std::vector<Bytes> members;
    check.cursor = set->scan(*check.cursor, [&](Entry entry) { members.emplace_back(entry.member); });
    for (const View member : members) recompute(set, member);
    // The old time stays until here, so that a restart takes the work up again.
    if (check.cursor == 0U) {
      check.cursor.reset();
      set.emit(NoteTime{std::max<Millis>(now, 1)});
    }
  }
  set.volatile_state().set_clock_check(check);
}

void Corrector::recompute(const Write<SortedSet>& set, View member) {
  const auto stored = set->action_of(member);
  if (!stored) return;
  Plan plan = Plan::decode(Action::split(*stored).rule);
  if (!plan.rule.recurs() || plan.progress.is_absolute) return;
  // A member whose zone is gone is brought forward, to be held until the zone is back.
  const Zone* zone = zones_.find(plan.rule.zone);
  const Millis tick = zone ? grid_of(plan, *zone).first_after(engine_.now()) : engine_.now();
  if (tick >= plan.progress.tick) return;
  plan.progress.tick = tick;
  const double score = plan.progress.is_set_by_hand ? *set->score_of(member) : static_cast<double>(tick);
  set.emit(Reschedule{{score, member}, plan.encode()});
}

}  // namespace millrace::delay
