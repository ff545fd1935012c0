#pragma once

#include <fmt/format.h>

#include "tests/support/command_test.h"

namespace millrace::test {

/// For tests of the member "job" of the set "later", which stamps its ticks on the stream "s".
class SchedulingTest : public CommandTest {
 protected:
  using Times = std::vector<Millis>;
  static constexpr Millis start = FakeClock::start;  // Friday 15 January 2027, 08:00 UTC.
  static constexpr Millis hour = 3'600'000;

  Bytes schedule(View options) { return run(fmt::format("QDELAY later job {} STAMP due XADD s * f v", options)); }

  /// The stamps since the last call, counted from `start`.
  Times fired() {
    Times times;
    for (const Resp& entry : broker.client().ask({"XRANGE", "s", "-", "+"}).elements) {
      times.push_back(std::stoll(entry.elements[1].elements.back().text) - start);
    }
    run("DEL s");
    return times;
  }

  /// Counted from `start`.
  Millis score(View member = "job") {
    return std::stoll(broker.client().ask({"ZSCORE", "later", member}).text) - start;
  }

  /// Lets time pass with the broker awake at every step.
  void pass(Duration duration, Duration step) {
    for (Duration passed{}; passed < duration; passed += step) broker.advance(step);
  }

  void step_clock(Duration step) {
    broker.clock.wall_step += step;
    broker.settle();
  }

  Bytes set_fact(View name) { return fact_in(broker.client().ask({"QINFO", "later"}), name); }
  Bytes fact(View name, View member = "job") {
    return fact_in(broker.client().ask({"QINFO", "later", "MEMBER", member}), name);
  }

 private:
  static Bytes fact_in(const Resp& reply, View name) {
    for (size_t i = 0; i + 1 < reply.elements.size(); i += 2) {
      if (reply.elements[i].text == name) return reply.elements[i + 1].render();
    }
    return reply.render();
  }
};

}  // namespace millrace::test
