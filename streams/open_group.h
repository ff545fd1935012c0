#pragma once

#include "broker/engine/engine.h"
#include "streams/policy_effects.h"

namespace millrace::streams {

/// In whole milliseconds, rounded down.
Millis monotonic_millis(const Clock& clock);

/// A consumer group as a handler that changes it sees it: looked up once, and up to date after each effect.
class OpenGroup {
 public:
  OpenGroup(Engine& engine, const Write<Stream>& stream, View name)
      : engine_{&engine},
        stream_{&stream},
        name_{name},
        group_{stream.exists() ? stream.volatile_state().groups.edit(name) : nullptr} {}
  /// The same, but it refuses with NOGROUP if there is none.
  static OpenGroup require(Engine& engine, const Write<Stream>& stream, View name);

  bool exists() const { return group_ != nullptr; }
  View name() const { return name_; }
  Engine& engine() const { return *engine_; }
  const Write<Stream>& stream() const { return *stream_; }
  const Group* operator->() const { return group_; }
  Group& volatile_state() const { return *group_; }

  /// Notes that a consumer has asked for entries. That takes an effect only if the consumer is new.
  ConsumerNumber check_in(View consumer, Millis now) const {
    const Consumer* known = group_->see(consumer, now);
    return known ? known->number : stream_->emit(AddConsumer{name_, consumer, now});
  }

  /// Returns whether the id was pending. Under DELACKED, it may delete the entry.
  bool acknowledge(Id id) const;
  /// Forgets a pending or parked id whose entry is gone.
  void write_off(Id id) const;

  /// Runs the blocked reads again: after this command, or after a delay.
  void wake_readers() const;
  void wake_readers_in(Millis delay) const;
  /// Has the stream's alarm attend to the group, no later than this time on the monotonic clock.
  void attend_by(Millis time) const {
    if (time < group_->attend_at) schedule(time);
  }

 private:
  void forget(Id id) const;
  void schedule(Millis time) const;

  Engine* engine_;
  const Write<Stream>* stream_;
  View name_;
  Group* group_;
};

}  // namespace millrace::streams
