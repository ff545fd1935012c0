#pragma once

#include <functional>
#include <map>

#include "tests/support/test_broker.h"

// Several brokers in one thread, with the network and etcd between them simulated. See docs/testing.md.
namespace millrace::test::sim {

using namespace std::chrono_literals;

/// All that is to happen, in order. Nothing else moves the clock or draws on chance, so a seed replays exactly.
class Timeline {
 public:
  explicit Timeline(uint64_t seed) : random{seed} {}

  Instant now() const { return clock.monotonic(); }
  Duration between(Duration least, Duration most) { return least + Duration{random.below((most - least).count() + 1)}; }

  void at(Instant time, std::function<void()> event) { events_.emplace(std::max(time, now()), std::move(event)); }
  void after(Duration delay, std::function<void()> event) { at(now() + delay, std::move(event)); }

  /// Returns whether anything happened. An event may call it too, and so takes that long.
  bool run_for(Duration time) {
    const Instant end = now() + time;
    bool has_happened = false;
    for (; !events_.empty() && events_.begin()->first <= end; has_happened = true) {
      const auto event = events_.extract(events_.begin());
      clock.elapsed = event.key().time_since_epoch();
      event.mapped()();
    }
    clock.elapsed = std::max(clock.elapsed, end.time_since_epoch());
    return has_happened;
  }

  /// Returns false if it has not come true within the limit.
  bool run_until(const std::function<bool()>& condition, Duration limit = 30s, Duration step = 5ms) {
    const Instant end = now() + limit;
    for (bool has_changed = true; !(has_changed && condition()); has_changed = run_for(step)) {
      if (now() >= end) return false;
    }
    return true;
  }

  FakeClock clock;
  Random random;

 private:
  std::multimap<Instant, std::function<void()>> events_;
};

}  // namespace millrace::test::sim
