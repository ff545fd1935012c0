#pragma once

#include "streams/open_group.h"

namespace millrace::streams {

/// Moves a group's pending entries between their standings, by its policy if it has one, for the length of one command
/// or alarm. Every way of delivering, claiming and giving back goes through here.
///
/// Until `finish` it adds and removes no entry of any stream, so a handler can keep views of them for its reply.
class Custody {
 public:
  explicit Custody(const OpenGroup& group);

  const OpenGroup& group() const { return group_; }
  Millis now() const { return now_; }

  /// How many more entries may be handed out, by MAXPENDING and RATE.
  size_t allowance(bool leasing = true);
  /// Returns the start of the leases of entries that are being handed out, and takes them from the allowance.
  Millis begin_leases(size_t count);
  /// Until a reader may get an entry that it cannot now, for lack of a token or because of a backoff.
  Millis time_to_next_delivery() const;

  /// A row for an entry that is not pending, as if it had never been delivered.
  Pending unseen(Entry entry) const;
  /// Whether another entry has the same ORDERBY value, and is pending.
  bool is_out_of_turn(const Pending& unseen) const { return group_->parking().is_taken(unseen.order_key); }
  /// Whether a consumer may take the entry without FORCE, however long it has been idle.
  bool is_claimable(const Pending& row);

  /// Hands an entry to a consumer with this count of deliveries.
  void lease(const Pending& row, ConsumerNumber consumer, uint64_t deliveries, Millis delivered_at);
  /// The same as one more delivery. If its deliveries are used up, it is doomed instead, and this returns false.
  bool deliver(const Pending& row, ConsumerNumber consumer);
  /// Returns whether the entry had no deliveries left.
  bool doom_if_used_up(const Pending& row);
  /// Starts the owner's lease again, for `term`.
  void extend(const Pending& row, Millis term);

  /// These take an entry from its owner. A policy dooms one whose deliveries are used up.
  void release(const Pending& row, Millis delay = 0);
  /// The delay is the policy's backoff.
  void fail(const Pending& row);
  void fail_for_good(const Pending& row);

  /// Ends up to `limit` leases that have run out. The group must have a policy.
  void expire(size_t limit);
  /// Dead-letters what was doomed, and returns whether there was any.
  bool finish();

 private:
  Millis lease_start() const;
  Millis deadline_of(const Pending& row) const;
  void attend_at_deadline(const Pending& row) const;
  void take_from_owner(Pending row, Standing standing, Millis time);
  void doom(Pending row, bool fatal);

  OpenGroup group_;
  Millis now_;
  Supervision* supervision_;  // Null without a policy, and then the monotonic clock is not read.
  Duration monotonic_{};
  size_t doomed_ = 0;
};

}  // namespace millrace::streams
