#pragma once

#include <deque>
#include <map>

#include "broker/base/bytes.h"
#include "broker/base/clock.h"

namespace millrace::diagnostics {

/// The times when some kind of work took long, for LATENCY.
class LatencyMonitor {
 public:
  /// The worst of one second.
  struct Spike {
    int64_t second;
    int64_t millis;
  };
  struct History {
    std::deque<Spike> spikes;  // Oldest first, and never none.
    int64_t worst = 0;
  };

  explicit LatencyMonitor(const Clock& clock) : clock_{clock} {}

  /// `event` is a literal.
  void note(View event, Duration time);
  void measure(View event, const auto& work) {
    if (threshold == Duration::max()) return work();
    const Instant start = clock_.monotonic();
    work();
    note(event, clock_.monotonic() - start);
  }

  /// Some words for people to read.
  Bytes report() const;
  Bytes graph(View event, const History& history) const;

  Duration threshold = Duration::max();
  std::map<View, History> events;

 private:
  const Clock& clock_;
};

}  // namespace millrace::diagnostics
