#pragma once

#include "broker/base/clock.h"
#include "delay/cron.h"
#include "delay/zone.h"

namespace millrace::delay {

/// The instants at which a recurring rule ticks. Nothing here takes a step for each tick.
///
/// Where a zone's clocks jump, a cron rule with a wildcard hour ticks whenever they show a matching time. Any other
/// ticks at the end of a gap for the times that it skipped, and only in the first pass of a repeated time.
class Grid {
 public:
  /// Every `interval`, before and after `anchor`.
  Grid(Millis anchor, Millis interval) : anchor_{anchor}, interval_{interval} {}
  Grid(const Cron& cron, const Zone& zone) : cron_{cron}, zone_{zone} {}

  Millis first_after(Millis time) const;
  /// The number of ticks in (after, through].
  int64_t count(Millis after, Millis through) const;
  /// The tick that is `n`th from the end of (after, through], where the last is the first. There must be that many.
  Millis nth_last(int64_t n, Millis after, Millis through) const;

 private:
  bool has_tick_for_gap(const Zone::Period& period) const;
  int64_t first_own_second(const Zone::Period& period) const;

  Millis anchor_ = 0;
  Millis interval_ = 0;  // Zero for a cron rule.
  Cron cron_;
  Zone zone_;
};

}  // namespace millrace::delay
