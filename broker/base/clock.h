#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>
#include <limits>
#include <optional>

namespace millrace {

/// Unix time in milliseconds: the unit of every time that is stored or shown to a client.
using Millis = int64_t;
constexpr Millis never = std::numeric_limits<Millis>::max();

using Duration = std::chrono::nanoseconds;
using Instant = std::chrono::steady_clock::time_point;

/// The sooner of two deadlines, either of which may be none.
constexpr std::optional<Instant> earliest(std::optional<Instant> one, std::optional<Instant> other) {
  return !other || (one && *one < *other) ? one : other;
}

/// The seam for time.
class Clock {
 public:
  virtual ~Clock() = default;
  /// Time since the Unix epoch. It can step in either direction.
  virtual Duration wall() const = 0;
  virtual Instant monotonic() const = 0;
  /// A monotonic time that is much cheaper to read, but moves only once in each `coarse_step`.
  virtual Instant coarse() const { return monotonic(); }
  virtual Duration coarse_step() const { return {}; }

  Millis unix_millis() const { return std::chrono::floor<std::chrono::milliseconds>(wall()).count(); }
};

/// The time, read when first asked for and then held, so that all of a command, transaction or script sees one instant.
class FrozenTime {
 public:
  explicit FrozenTime(const Clock& clock) : clock_{clock} {}

  Millis now() {
    if (!held_) held_ = clock_.unix_millis();
    return *held_;
  }
  void thaw() { held_.reset(); }

 private:
  const Clock& clock_;
  std::optional<Millis> held_;
};

class SystemClock final : public Clock {
 public:
  Duration wall() const override { return std::chrono::system_clock::now().time_since_epoch(); }
  Instant monotonic() const override { return std::chrono::steady_clock::now(); }
  Instant coarse() const override { return Instant{ask_coarse(clock_gettime)}; }
  Duration coarse_step() const override { return ask_coarse(clock_getres); }

 private:
  static Duration ask_coarse(int (*ask)(clockid_t, timespec*)) {
    timespec time{};
    ask(CLOCK_MONOTONIC_COARSE, &time);
    return std::chrono::seconds{time.tv_sec} + Duration{time.tv_nsec};
  }
};

}  // namespace millrace
