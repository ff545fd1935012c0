#pragma once

#include <cereal/types/optional.hpp>
#include <vector>

#include "broker/base/random.h"
#include "streams/entry.h"
#include "streams/pending.h"

namespace millrace::streams {

/// At most `count` deliveries in `period`. A count of zero is no limit.
struct Rate {
  int64_t count = 0;
  Millis period = 0;

  bool operator==(const Rate&) const = default;
};

/// What QPOLICY sets on a group.
struct Policy {
  /// Of a lease, a delay or a rate's period: about 50 days.
  static constexpr Millis longest_time = UINT32_MAX;

  Millis lease = never;
  Millis min_backoff = 0;
  Millis max_backoff = 0;
  uint64_t max_deliveries = Pending::most_deliveries;
  std::optional<Bytes> dead;
  bool discard = false;
  std::optional<Bytes> order_by;
  size_t max_pending = SIZE_MAX;
  Rate rate;

  /// Takes all the words that are left, and refuses a policy that makes no sense.
  static Policy parse(Arguments& arguments);
  /// What `parse` would take for it.
  std::vector<Bytes> words() const;

  /// How long an entry waits after its latest delivery has failed.
  Millis backoff(uint64_t deliveries, Random& random) const;
  OrderKey order_key_of(Entry entry) const;

  bool operator==(const Policy&) const = default;
  void serialize(auto& archive) {
    archive(lease, min_backoff, max_backoff, max_deliveries, dead, discard, order_by, max_pending, rate.count,
            rate.period);
  }
};

}  // namespace millrace::streams
