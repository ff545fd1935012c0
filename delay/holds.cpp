#include "delay/holds.h"

namespace millrace::delay {

Holds::Holds(Keyspace& keyspace, const Write<SortedSet>& set, std::vector<const Holds*>& lapsed)
    : keyspace_{keyspace}, db_{set.db()}, key_{set.name()}, lapsed_{lapsed} {
  for (Bytes& lane : set->agenda().held_lanes()) retries_->lanes.insert(std::move(lane));
  set.volatile_state().report_to(retries_);
  keyspace_.watch(db_, key_, *this);
}

Holds::~Holds() { keyspace_.unwatch(db_, key_, *this); }

void Holds::on_change() {
  if (!retries_) return;
  const Value* value = keyspace_.find({db_, key_});
  const bool is_set = value != nullptr && &value->type() == &type_of<SortedSet>;
  if (is_set && content_of<SortedSet>(*value).agenda().reports_to(retries_)) return;
  retries_.reset();
  lapsed_.push_back(this);
  // SWAPDB takes the set to another database without asking when its alarm should ring.
  for (int db = 0; db < database_count; ++db) keyspace_.ring(db, key_);
}

std::optional<Bytes> Holds::take_retry(Millis now) {
  // A longer wait means that the clock has stepped back.
  if (retries_->timed_at <= now || retries_->timed_at > now + longest_wait) {
    retries_->timed_at = never;
    retries_->lanes.merge(std::exchange(retries_->timed_lanes, {}));
  }
  if (retries_->lanes.empty()) return std::nullopt;
  return std::move(retries_->lanes.extract(retries_->lanes.begin()).value());
}

void Holds::await_time(View lane, Millis time) {
  retries_->timed_lanes.emplace(lane);
  retries_->timed_at = std::min(retries_->timed_at, time);
}

void Holds::forget(View lane) {
  targets_.erase(Bytes{lane});
  retries_->reasons.erase(Bytes{lane});
}

Holds::Target::Target(Holds& holds, View lane) : holds_{holds}, lane_{lane} {
  holds_.keyspace_.watch(holds_.db_, lanes::name_of(lane_), *this);
}

Holds::Target::~Target() { holds_.keyspace_.unwatch(holds_.db_, lanes::name_of(lane_), *this); }

void Holds::Target::on_change() {
  if (!holds_.retries_) return;
  holds_.retries_->lanes.insert(lane_);
  holds_.keyspace_.ring(holds_.db_, holds_.key_);
}

}  // namespace millrace::delay
