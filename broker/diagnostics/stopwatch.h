#pragma once

#include <algorithm>
#include <utility>

#include "broker/commands/command.h"

namespace millrace::diagnostics {

/// Times commands, for one reading of the coarse clock each.
///
/// A command that takes a whole step of the coarse clock must see it move. Only then is the exact clock read, and the
/// command is taken to have begun at the last exact reading: a few dozen short commands earlier at most, and never a
/// whole step. Shorter calls are sampled, unless they take so long that two exact readings do not matter.
class Stopwatch {
 public:
  struct Lap {
    Instant start;
    Instant coarse_start;
    bool is_exact;
  };

  explicit Stopwatch(const Clock& clock) : clock_{clock}, step_{std::max(clock.coarse_step(), Duration{1})} {}

  /// No command that takes this long may be missed. With `Duration::max()` calls are only sampled.
  void catch_all_from(Duration shortest) {
    times_all_ = shortest < step_;
    watches_ = shortest != Duration::max();
  }
  /// Says that the time since the last command went on other work.
  void interrupt() { is_stale_ = true; }

  Lap begin(const CommandStats& stats) {
    const bool is_exact = stats.untimed >= stats.to_skip || times_all_;
    if (is_exact || is_stale_) [[unlikely]]
      mark();
    return {mark_, coarse_mark_, is_exact};
  }

  /// Counts the call in `stats`, and gives its time if that is known. One that is not `watched` is a part of another,
  /// with other work before it, so it is only ever sampled.
  std::optional<Duration> end(const Lap& lap, CommandStats& stats, bool watched) {
    watched = watched && watches_;
    if (lap.is_exact || (watched && clock_.coarse() != lap.coarse_start)) [[unlikely]]
      return measure(lap, stats, watched);
    ++stats.untimed;
    return std::nullopt;
  }

 private:
  // With the call that is timed it makes a prime, so that samples do not keep step with a pipeline.
  static constexpr uint32_t calls_skipped = 60;
  static constexpr std::chrono::microseconds worth_timing{5};

  void mark() {
    coarse_mark_ = clock_.coarse();
    mark_ = clock_.monotonic();
    is_stale_ = false;
  }

  std::optional<Duration> measure(const Lap& lap, CommandStats& stats, bool watched) {
    mark();
    const Duration time = mark_ - lap.start;
    if (watched && time >= step_) {
      stats.times.add(time);  // All such calls are caught, so it stands for no other.
    } else if (lap.is_exact) {
      stats.times.add(time, 1 + std::exchange(stats.untimed, 0));
      stats.to_skip = time < worth_timing && stats.calls > calls_skipped ? calls_skipped : 0;
    } else {
      ++stats.untimed;
      return std::nullopt;
    }
    return time;
  }

  const Clock& clock_;
  Duration step_;
  Instant mark_;
  Instant coarse_mark_;
  bool is_stale_ = true;
  bool times_all_ = false;
  bool watches_ = true;
};

}  // namespace millrace::diagnostics
