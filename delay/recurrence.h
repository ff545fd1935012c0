#pragma once

#include "delay/grid.h"
#include "delay/rule.h"

namespace millrace::delay {

/// The ticks of a plan that recurs. `zone` is the one that it names.
Grid grid_of(const Plan& plan, const Zone& zone);

/// One step of a recurring member that is due.
struct Turn {
  /// The due time of what fires. There is none if the step only drops ticks.
  std::optional<Millis> fires;
  /// What follows if the firing goes through. There is none if the rule has run out.
  std::optional<Progress> next;
};
Turn take_turn(const Plan& plan, const Zone& zone, double score, Millis now);

/// The due time that STAMP gives for a score. One that only says "now", such as 0, would be the same every time.
Millis stamp_for(double score, Millis now);

}  // namespace millrace::delay
