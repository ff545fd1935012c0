#include "streams/group.h"

namespace millrace::streams {

const Parking& Group::parking() const {
  static const Parking none;
  return supervision_ ? supervision_->parking : none;
}

Id Group::first_needed() const {
  Id first = IdRange::after(progress.last_delivered).first;
  if (!pending_.empty()) first = std::min(first, pending_.first_id());
  if (!parking().empty()) first = std::min(first, parking().first_id());
  return first;
}

Consumer& Group::see_or_add(View name, Millis time) {
  if (Consumer* known = see(name, time)) return *known;
  names_.set(bytes_of(++last_number_), name);
  return consumers_.add(name) = {.number = last_number_, .seen_at = time};
}

void Group::drop(View name) {
  const ConsumerNumber number = consumers_.find(name)->number;
  while (pending_.count_of(number) > 0) forget(pending_.list({}, number, 1).front().id);
  names_.erase(bytes_of(number));
  consumers_.erase(name);
}

void Group::assign(const Pending& row) {
  pending_.set(row);
  if (row.order_key != unordered) edit_supervision()->parking.take(row.order_key);
  // An entry with no ORDERBY value may be parked too: XSETID lets an id be used again, or RESTORE may say so.
  if (supervision_ && !supervision_->parking.empty()) edit_supervision()->parking.unpark(row.id);
}

void Group::forget(Id id) {
  const auto row = pending_.erase(id);
  if (!row) {
    edit_supervision()->parking.unpark(id);
  } else if (row->order_key != unordered) {
    edit_supervision()->parking.give_back(row->order_key);
  }
}

void Group::set_policy(const std::optional<Policy>& policy) {
  if (!policy) {
    supervision_ = {};
    return;
  }
  if (!supervision_) supervision_ = make_node<Supervision>();
  Supervision& supervision = supervision_.edit();
  if (policy->lease != supervision.policy.lease) supervision.lease_clock.reset();
  if (policy->rate != supervision.policy.rate) supervision.tokens = {};
  supervision.policy = *policy;
}

void Group::save(Writer& writer) const {
  writer(progress, pending_, consumers_, names_, last_number_, static_cast<bool>(supervision_));
  if (supervision_) supervision_->save(writer);
}

void Group::load(Reader& reader) {
  reader(progress, pending_, consumers_, names_, last_number_);
  if (!reader.take<bool>()) return;
  supervision_ = make_node<Supervision>();
  supervision_->load(reader);
}

}  // namespace millrace::streams
