#pragma once

#include "broker/limits/held_lines.h"
#include "broker/store/timetable.h"
#include "streams/group.h"

namespace millrace::streams {

/// When each of a stream's groups next needs attention, in milliseconds of the monotonic clock. It is volatile.
class Wakeups {
 public:
  /// Set while the stream stands in line with dead letters. If it has expired, the stream must line up again.
  std::optional<std::weak_ptr<limits::Summons>> held_letters;

  /// By the wall clock.
  Millis next_alarm() const {
    if (held_letters && (held_letters->expired() || !held_letters->lock()->parts.empty())) return 0;
    return times_.empty() ? never : times_.first_time() + wall_lead_;
  }
  /// The group that has waited longest, if its time has come.
  std::optional<Bytes> first_due(Millis now) const {
    return times_.first_time() <= now ? std::optional{Bytes{times_.first_name()}} : std::nullopt;
  }

  void set(View name, Group& group, Millis time) { times_.move(name, std::exchange(group.attend_at, time), time); }
  /// Notes how the two clocks stand to each other.
  void align(Millis wall, Millis monotonic) { wall_lead_ = wall - monotonic; }

  /// For groups that have just been loaded, whose leases must start again.
  void attend_to_policies(Roster<Group>& groups) {
    groups.for_each([&](View name, const Group& group) {
      if (group.policy()) set(name, *groups.edit(name), 0);
    });
  }

 private:
  Timetable times_;
  Millis wall_lead_ = 0;
};

}  // namespace millrace::streams
