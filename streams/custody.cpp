#include "streams/custody.h"

#include "streams/dead_letters.h"

namespace millrace::streams {
namespace {

// A start is rounded up and the present down, so that nothing ends early.
Millis round_up_to_millis(Duration time) { return std::chrono::ceil<std::chrono::milliseconds>(time).count(); }
Millis round_down_to_millis(Duration time) { return std::chrono::floor<std::chrono::milliseconds>(time).count(); }

}  // namespace

Custody::Custody(const OpenGroup& group)
    : group_{group}, now_{group.engine().now()}, supervision_{group.volatile_state().edit_supervision()} {
  if (supervision_ == nullptr) return;
  monotonic_ = group.engine().clock().monotonic().time_since_epoch();
  if (supervision_->lease_clock) return;
  const Millis start = std::max(now_, group->pending().latest_lease());
  supervision_->lease_clock = {.lead = start - round_up_to_millis(monotonic_), .started_at = start};
}

Millis Custody::lease_start() const { return round_up_to_millis(monotonic_) + supervision_->lease_clock->lead; }

size_t Custody::allowance(bool leasing) {
  if (supervision_ == nullptr) return SIZE_MAX;
  const Policy& policy = supervision_->policy;
  const size_t leased = group_->pending().size() - group_->pending().count_of(nobody);
  const bool is_paused = policy.max_pending == 0;
  const size_t room = leasing || is_paused ? policy.max_pending - std::min(policy.max_pending, leased) : SIZE_MAX;
  if (policy.rate.count == 0) return room;
  return std::min(room, supervision_->tokens.refill(policy.rate, round_down_to_millis(monotonic_)));
}

Millis Custody::begin_leases(size_t count) {
  if (supervision_ == nullptr) return now_;
  if (const Rate rate = supervision_->policy.rate; rate.count > 0) {
    // A forced claim goes through even if there is no token.
    supervision_->tokens.take(rate,
                              std::min(count, supervision_->tokens.refill(rate, round_down_to_millis(monotonic_))));
  }
  attend_at_deadline({.time = lease_start()});
  return lease_start();
}

Millis Custody::time_to_next_delivery() const {
  if (supervision_ == nullptr) return never;
  const Rate rate = supervision_->policy.rate;
  if (const Millis wait = rate.count > 0 ? supervision_->tokens.wait(rate) : 0; wait > 0) return wait;
  const auto retry = group_->pending().earliest(Standing::released);
  return retry && retry->time > now_ ? retry->time - now_ : never;
}

Pending Custody::unseen(Entry entry) const {
  return {.id = entry.id(),
          .size = entry.content_size(),
          .order_key = supervision_ ? supervision_->policy.order_key_of(entry) : unordered,
          .standing = Standing::released};
}

bool Custody::is_claimable(const Pending& row) {
  if (supervision_ == nullptr || row.owner != nobody) return true;
  return row.standing == Standing::released && row.time <= now_ && allowance() > 0;
}

void Custody::lease(const Pending& row, ConsumerNumber consumer, uint64_t deliveries, Millis delivered_at) {
  const Millis start = begin_leases(row.owner == nobody ? 1 : 0);
  group_.stream().emit(Assign{
      group_.name(),
      {row.id, consumer, delivered_at, deliveries, row.size, supervision_ ? start : delivered_at, row.order_key}});
}

bool Custody::deliver(const Pending& row, ConsumerNumber consumer) {
  if (doom_if_used_up(row)) return false;
  lease(row, consumer, row.next_count(), now_);
  return true;
}

bool Custody::doom_if_used_up(const Pending& row) {
  if (supervision_ == nullptr || row.deliveries < supervision_->policy.max_deliveries) return false;
  doom(row, row.deliveries == Pending::most_deliveries);
  return true;
}

void Custody::extend(const Pending& row, Millis term) {
  Pending renewed{row.id, row.owner, now_, row.deliveries, row.size, lease_start(), row.order_key};
  if (term != supervision_->policy.lease) {
    renewed.standing = Standing::extended;
    renewed.term = term;
    renewed.time += term;
  }
  attend_at_deadline(renewed);
  // A restart gives each lease its full length again, so only a change of length is worth a write to the log.
  const Assign effect{group_.name(), renewed};
  renewed.term == row.term ? group_.stream().apply(effect) : group_.stream().emit(effect);
}

void Custody::take_from_owner(Pending row, Standing standing, Millis time) {
  if (row.owner != nobody) row.last_owner = std::exchange(row.owner, nobody);
  row.delivered_at = row.term = 0;
  row.standing = standing;
  row.time = time;
  group_.stream().emit(Assign{group_.name(), row});
  group_.wake_readers();
}

void Custody::release(const Pending& row, Millis delay) {
  // Only FORCE brings back an entry that a policy has given up on.
  if ((supervision_ && row.standing == Standing::doomed) || doom_if_used_up(row)) return;
  take_from_owner(row, Standing::released, delay == 0 ? 0 : round_up_to_millis(group_.engine().clock().wall()) + delay);
}

void Custody::fail(const Pending& row) {
  release(row, supervision_ ? supervision_->policy.backoff(row.deliveries, group_.engine().random()) : 0);
}

void Custody::fail_for_good(const Pending& row) { supervision_ ? doom(row, true) : release(row); }

void Custody::doom(Pending row, bool fatal) {
  row.fatal = fatal;
  take_from_owner(row, Standing::doomed, now_);
  ++doomed_;
}

// On the lease clock.
Millis Custody::deadline_of(const Pending& row) const {
  const Millis term = row.standing == Standing::extended ? row.term : supervision_->policy.lease;
  return term == never ? never : std::max(row.time - row.term, supervision_->lease_clock->started_at) + term;
}

void Custody::attend_at_deadline(const Pending& row) const {
  const Millis deadline = row.standing == Standing::extended ? row.time : deadline_of(row);
  if (deadline != never) group_.attend_by(std::max<Millis>(deadline - supervision_->lease_clock->lead, 0));
}

void Custody::expire(size_t limit) {
  const Millis present = round_down_to_millis(monotonic_) + supervision_->lease_clock->lead;
  for (const Standing standing : {Standing::leased, Standing::extended}) {
    auto row = group_->pending().earliest(standing);
    for (size_t left = limit; row && left > 0; --left, row = group_->pending().earliest(standing)) {
      if (const Millis deadline = deadline_of(*row); deadline <= present) {
        group_.stream()->find(row->id) ? fail(*row) : group_.write_off(row->id);
      } else if (standing == Standing::extended && row->time < deadline) {
        // Its term has started again with the lease clock, so it is out of place in the index.
        row->time = deadline;
        group_.stream().apply(Assign{group_.name(), *row});
      } else {
        break;
      }
    }
    if (row) attend_at_deadline(*row);
  }
}

bool Custody::finish() {
  if (doomed_ == 0) return false;
  send_dead_letters(group_, std::exchange(doomed_, 0));
  return true;
}

}  // namespace millrace::streams
