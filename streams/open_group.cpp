#include "streams/open_group.h"

#include "streams/refusals.h"
#include "streams/retention.h"

namespace millrace::streams {

Millis monotonic_millis(const Clock& clock) {
  return std::chrono::floor<std::chrono::milliseconds>(clock.monotonic().time_since_epoch()).count();
}

OpenGroup OpenGroup::require(Engine& engine, const Write<Stream>& stream, View name) {
  const OpenGroup group{engine, stream, name};
  if (!group.exists()) refuse_missing_key_or_group(stream.name(), name);
  return group;
}

bool OpenGroup::acknowledge(Id id) const {
  if (!group_->pending().contains(id)) return false;
  forget(id);
  delete_if_consumed(engine_->keyspace(), *stream_, id);
  return true;
}

void OpenGroup::write_off(Id id) const {
  forget(id);
  if (group_->policy()) stream_->emit(Tally{.group = name_, .lost = 1});
}

void OpenGroup::forget(Id id) const {
  const Policy* policy = group_->policy();
  const bool was_capped = policy != nullptr && group_->pending().size() >= policy->max_pending;
  stream_->emit(Acknowledge{name_, id});
  if (was_capped || (policy != nullptr && group_->parking().count_free() > 0)) wake_readers();
}

void OpenGroup::wake_readers() const { engine_->keyspace().notify({stream_->db(), stream_->name()}); }

void OpenGroup::wake_readers_in(Millis delay) const {
  const Millis time = monotonic_millis(engine_->clock()) + std::min(delay, Policy::longest_time);
  group_->readers_at = std::min(group_->readers_at, time);
  attend_by(time);
}

void OpenGroup::schedule(Millis time) const {
  Wakeups& wakeups = stream_->volatile_state().wakeups;
  wakeups.align(engine_->now(), monotonic_millis(engine_->clock()));
  wakeups.set(name_, *group_, time);
  Keyspace& keyspace = engine_->keyspace();
  keyspace.arm(stream_->db(), *keyspace.edit({stream_->db(), stream_->name()}));
}

}  // namespace millrace::streams
