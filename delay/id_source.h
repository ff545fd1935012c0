#pragma once

#include <fmt/compile.h>

#include <algorithm>

#include "broker/base/bytes.h"
#include "broker/base/clock.h"

namespace millrace::delay {

/// Chooses the ids for `QDELAY zset *`, such as "1800000000000000-9f3a61c2": a serial number that starts from the time
/// in microseconds and never goes back, and a mark that is drawn at each start.
///
/// A set remembers its last serial number, but only until it is empty. The mark keeps an id from being given again
/// even if the broker then restarts with its clock set back.
class IdSource {
 public:
  struct Id {
    uint64_t serial;
    Bytes text;
  };

  static constexpr size_t id_size = 25;

  explicit IdSource(uint32_t mark) : mark_{mark} {}

  Id next(Millis now, uint64_t last_in_set) {
    last_ = std::max({last_ + 1, last_in_set + 1, static_cast<uint64_t>(now) * 1000});
    return {last_, fmt::format(FMT_COMPILE("{:016}-{:08x}"), last_, mark_)};
  }

 private:
  uint32_t mark_;
  uint64_t last_ = 0;
};

}  // namespace millrace::delay
