#include "delay/recurrence.h"

#include <algorithm>
#include <cmath>

namespace millrace::delay {
namespace {

constexpr Millis most_lateness_without_skip = 1000;
constexpr int64_t most_ticks_replayed = 1000;

// Drops the overdue ticks that the rule does not want fired. The pending one counts even if it lies off the grid.
void drop_missed(const Rule& rule, const Grid& grid, Millis now, Progress& progress) {
  const Millis through =
      std::min(rule.missed == Missed::skip ? now - most_lateness_without_skip - 1 : now, rule.last_time());
  if (progress.tick > through) return;
  const int64_t overdue = 1 + grid.count(progress.tick, through);
  const int64_t kept = rule.missed == Missed::skip ? 0 : rule.missed == Missed::once ? 1 : most_ticks_replayed;
  if (overdue <= kept) return;
  progress.missed += overdue - kept;
  progress.tick = kept == 0 ? grid.first_after(through) : grid.nth_last(kept, progress.tick, through);
}

}  // namespace

Grid grid_of(const Plan& plan, const Zone& zone) {
  if (plan.rule.interval != 0) return {plan.progress.tick, plan.rule.interval};
  return {Cron::parse(plan.rule.cron), zone};
}

Turn take_turn(const Plan& plan, const Zone& zone, double score, Millis now) {
  const Rule& rule = plan.rule;
  const Grid grid = grid_of(plan, zone);
  Progress progress = plan.progress;
  Turn turn;
  if (std::exchange(progress.is_set_by_hand, false)) {
    turn.fires = stamp_for(score, now);
    if (progress.tick <= now) progress.tick = grid.first_after(now);
  } else {
    drop_missed(rule, grid, now, progress);
    // What SKIP and ALL keep waits its turn among the other members, by its own time.
    if (rule.missed == Missed::once || progress.tick == plan.progress.tick) {
      turn.fires = progress.tick;
      progress.tick = grid.first_after(progress.tick);
    }
  }
  if (progress.tick != plan.progress.tick) progress.is_absolute = false;
  if (turn.fires) {
    ++progress.fired;
    progress.last_firing = now;
  }
  if (progress.tick <= rule.last_time() && (rule.times == 0 || progress.fired < rule.times)) turn.next = progress;
  return turn;
}

Millis stamp_for(double score, Millis now) {
  return score < static_cast<double>(earliest_time) ? now : static_cast<Millis>(std::ceil(score));
}

}  // namespace millrace::delay
