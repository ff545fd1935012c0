#include "delay/grid.h"

#include <algorithm>

namespace millrace::delay {
namespace {

constexpr int64_t floor_divide(int64_t number, int64_t divisor) { return number / divisor - (number % divisor < 0); }
constexpr int64_t second_after(Millis time) { return floor_divide(time, 1000) + 1; }

}  // namespace

// Whether the period starts with a tick for times that were skipped. Its own first second counts with them.
bool Grid::has_tick_for_gap(const Zone::Period& period) const {
  return !cron_.has_wildcard_hour && period.offset > period.offset_before &&
         cron_.count(period.start + period.offset_before, period.start + period.offset + 1) > 0;
}

// From here to the period's end, a second ticks just if its local time matches.
int64_t Grid::first_own_second(const Zone::Period& period) const {
  if (cron_.has_wildcard_hour) return period.start;
  return period.start + (period.offset > period.offset_before ? 1 : period.offset_before - period.offset);
}

Millis Grid::first_after(Millis time) const {
  if (interval_ != 0) return anchor_ + (floor_divide(time - anchor_, interval_) + 1) * interval_;
  // A zone's last period has no end, so this finds a tick.
  for (int64_t from = second_after(time);;) {
    const Zone::Period period = zone_.period_at(from);
    if (from == period.start && has_tick_for_gap(period)) return from * 1000;
    const int64_t match = cron_.first_from(std::max(from, first_own_second(period)) + period.offset) - period.offset;
    if (match < period.end) return match * 1000;
    from = period.end;
  }
}

int64_t Grid::count(Millis after, Millis through) const {
  if (after >= through) return 0;
  if (interval_ != 0) return floor_divide(through - anchor_, interval_) - floor_divide(after - anchor_, interval_);
  int64_t total = 0;
  for (int64_t from = second_after(after), to = second_after(through); from < to;) {
    const Zone::Period period = zone_.period_at(from);
    total += from == period.start && has_tick_for_gap(period);
    total +=
        cron_.count(std::max(from, first_own_second(period)) + period.offset, std::min(to, period.end) + period.offset);
    from = period.end;
  }
  return total;
}

Millis Grid::nth_last(int64_t n, Millis after, Millis through) const {
  if (interval_ != 0) return first_after(through) - n * interval_;
  // Each round counts only the upper half of what is left, so together they cost about as much as one whole count.
  while (through - after > 1000) {
    const Millis middle = after + (through - after) / 2;
    if (const int64_t later = count(middle, through); later >= n) {
      after = middle;
    } else {
      n -= later;
      through = middle;
    }
  }
  return first_after(after);
}

}  // namespace millrace::delay
