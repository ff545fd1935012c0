#pragma once

#include "broker/keyspace/key.h"
#include "delay/sorted_set.h"

namespace millrace {
class Engine;
}

namespace millrace::delay {

class Zones;

/// Records that a score of the set has been computed from the present time. The set need not exist any more.
void note_time(const Write<SortedSet>& set, Millis now);

/// Recomputes recurring scores after the wall clock has been set back by more than three hours. Members sit out a
/// smaller step, so that no tick repeats; but a clock that was a year ahead must not stop them for a year.
///
/// It learns of a step from the monotonic clock or, across a restart, from the time that a set last noted.
class Corrector {
 public:
  Corrector(Engine& engine, Zones& zones) : engine_{engine}, zones_{zones}, lead_{lead()} {}

  /// Looks for a correction that the set has not taken in, and does a slice of the work that one leaves.
  void serve(const Write<SortedSet>& set);

 private:
  Duration lead() const;
  void watch_clock();
  void log_correction(Duration step);
  void recompute(const Write<SortedSet>& set, View member);

  Engine& engine_;
  Zones& zones_;
  Duration lead_;  // Of the wall clock over the monotonic one, at the last look.
  uint32_t era_ = 1;
  std::optional<Instant> logged_at_;
};

}  // namespace millrace::delay
