#include "broker/base/histogram.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>

namespace millrace {
namespace {

using HistogramUnits = std::chrono::duration<int64_t, std::ratio<1, 8'000'000>>;
constexpr size_t buckets_per_doubling = 4;

// The bucket is a floating-point number with two bits of fraction.
size_t bucket_of(Duration duration) {
  const auto units = static_cast<uint64_t>(std::max<int64_t>(std::chrono::ceil<HistogramUnits>(duration).count(), 1));
  const auto shift = static_cast<size_t>(std::bit_width((units - 1) / (2 * buckets_per_doubling)));
  return shift * buckets_per_doubling + ((units - 1) >> shift);
}

Duration end_of_bucket(size_t bucket) {
  const size_t shift = std::max<size_t>(bucket / buckets_per_doubling, 1) - 1;
  return HistogramUnits{static_cast<int64_t>((bucket - shift * buckets_per_doubling + 1) << shift)};
}

}  // namespace

void Histogram::add(Duration duration, uint64_t times) {
  const size_t bucket = bucket_of(duration);
  if (bucket >= buckets_.size()) buckets_.resize(bucket + 1);
  buckets_[bucket] += times;
  count_ += times;
  sum_ += duration * static_cast<int64_t>(times);
}

void Histogram::add(const Histogram& other) {
  buckets_.resize(std::max(buckets_.size(), other.buckets_.size()));
  for (size_t i = 0; i < other.buckets_.size(); ++i) buckets_[i] += other.buckets_[i];
  count_ += other.count_;
  sum_ += other.sum_;
}

uint64_t Histogram::count_up_to(Duration bound) const {
  uint64_t total = 0;
  for (size_t i = 0; i < buckets_.size() && end_of_bucket(i) <= bound; ++i) total += buckets_[i];
  return total;
}

Duration Histogram::quantile(double fraction) const {
  const auto wanted = std::max<uint64_t>(static_cast<uint64_t>(std::ceil(fraction * static_cast<double>(count_))), 1);
  uint64_t total = 0;
  for (size_t i = 0; i < buckets_.size(); ++i) {
    total += buckets_[i];
    if (total >= wanted) return end_of_bucket(i);
  }
  return {};
}

}  // namespace millrace
