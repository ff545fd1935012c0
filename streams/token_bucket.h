#pragma once

#include "streams/policy.h"

namespace millrace::streams {

/// Holds up to `rate.count` tokens, starts full, and fills again at that rate. Times are monotonic.
class TokenBucket {
 public:
  /// Returns how many there are now.
  size_t refill(Rate rate, Millis now) {
    const Millis elapsed = std::min(now - std::exchange(filled_at_, now), rate.period);
    owed_ = std::max<int64_t>(owed_ - elapsed * rate.count, 0);
    return (rate.count * rate.period - owed_) / rate.period;
  }
  /// No more than there are.
  void take(Rate rate, size_t tokens) { owed_ += static_cast<int64_t>(tokens) * rate.period; }
  /// From the last refill, until there is one.
  Millis wait(Rate rate) const {
    const int64_t lacking = owed_ - (rate.count - 1) * rate.period;
    return lacking <= 0 ? 0 : (lacking + rate.count - 1) / rate.count;
  }

 private:
  int64_t owed_ = 0;  // A token is `rate.period` of these, and `rate.count` come each millisecond.
  Millis filled_at_ = 0;
};

}  // namespace millrace::streams
