#pragma once

#include "streams/parking.h"
#include "streams/token_bucket.h"

namespace millrace::streams {

/// The time by which a group's leases run. It keeps pace with the monotonic clock, and starts at the wall clock's time,
/// or later if a stored lease did.
struct LeaseClock {
  Millis lead = 0;  // Over the monotonic clock.
  /// A lease from before this runs from here in full: the broker was down, or leases had another length.
  Millis started_at = 0;
};

/// All that a group has only while it has a policy.
struct Supervision final : Node {
  Supervision* clone() const override { return new Supervision{*this}; }

  Policy policy;
  Parking parking;
  /// How many entries were dead-lettered or discarded, and how many were deleted before they were acknowledged.
  uint64_t dead = 0;
  uint64_t lost = 0;

  // These are volatile.
  std::optional<LeaseClock> lease_clock;
  TokenBucket tokens;
  Id held_letter;  // The entry for which the group last stood in line.

  void save(Writer& writer) const { writer(policy, parking, dead, lost); }
  void load(Reader& reader) { reader(policy, parking, dead, lost); }
};

}  // namespace millrace::streams
