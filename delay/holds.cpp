#include "delay/holds.h"

namespace millrace::delay {
namespace {

const limits::Summons* summons_of(const Value& value) {
  return &value.type() == &type_of<SortedSet> ? content_of<SortedSet>(value).agenda().retries() : nullptr;
}

limits::Holder& holder_of(limits::HeldLines& lines, const Write<SortedSet>& set) {
  if (limits::Holder* holder = lines.find(set.db(), set.name())) return *holder;
  const auto retries = std::make_shared<Retries>();
  for (Bytes& lane : set->agenda().held_lanes()) retries->parts.insert(std::move(lane));
  set.volatile_state().report_to(retries);
  return lines.enrol(set.db(), set.name(), retries, summons_of);
}

}  // namespace

Holds::Holds(limits::HeldLines& lines, const Write<SortedSet>& set)
    : holder_{holder_of(lines, set)}, retries_{static_cast<Retries&>(holder_.summons())} {}

std::optional<Bytes> Holds::take_retry(Millis now) {
  // A longer wait means that the clock has stepped back.
  if (retries_.timed_at <= now || retries_.timed_at > now + longest_wait) {
    retries_.timed_at = never;
    retries_.parts.merge(std::exchange(retries_.timed_lanes, {}));
  }
  if (retries_.parts.empty()) return std::nullopt;
  return std::move(retries_.parts.extract(retries_.parts.begin()).value());
}

void Holds::await_time(View lane, Millis time, View reason) {
  retries_.reasons.insert_or_assign(Bytes{lane}, std::make_shared<Bytes>(reason));
  retries_.timed_lanes.emplace(lane);
  retries_.timed_at = std::min(retries_.timed_at, time);
}

}  // namespace millrace::delay
