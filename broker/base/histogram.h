#pragma once

#include <vector>

#include "broker/base/clock.h"

namespace millrace {

/// Counts durations in buckets whose ends are at most a quarter apart. Every power of two of microseconds ends one.
class Histogram {
 public:
  void add(Duration duration, uint64_t times = 1);
  void add(const Histogram& other);

  uint64_t count() const { return count_; }
  Duration sum() const { return sum_; }
  /// How many lie in buckets that end at or before `bound`.
  uint64_t count_up_to(Duration bound) const;
  /// The end of the bucket below which this fraction of them lies. Zero if there are none.
  Duration quantile(double fraction) const;

 private:
  std::vector<uint64_t> buckets_;
  uint64_t count_ = 0;
  Duration sum_{};
};

}  // namespace millrace
