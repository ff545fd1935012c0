#pragma once

#include "broker/store/table.h"
#include "streams/roster.h"
#include "streams/supervision.h"

namespace millrace::streams {

/// How far a group has read.
struct Progress {
  static constexpr int64_t unknown = -1;

  Id last_delivered;
  /// How many of the entries ever added lie at or before `last_delivered`.
  int64_t entries_read = unknown;

  void serialize(auto& archive) { archive(last_delivered, entries_read); }
};

struct Consumer {
  static constexpr Millis not_yet = -1;

  ConsumerNumber number = 0;
  /// When it last asked for entries. A request that gets none moves this without an effect.
  Millis seen_at = 0;
  /// When it last took charge of any.
  Millis active_at = not_yet;

  void serialize(auto& archive) { archive(number, seen_at, active_at); }
};

class Group {
 public:
  Progress progress;
  /// Volatile, and in milliseconds of the monotonic clock: when the group next needs attention, and when its blocked
  /// readers may get something that they could not before.
  Millis attend_at = never;
  Millis readers_at = never;

  const PendingList& pending() const { return pending_; }
  const Roster<Consumer>& consumers() const { return consumers_; }
  /// Empty for nobody, and for a consumer that is gone.
  View name_of(ConsumerNumber number) const { return names_.find(bytes_of(number)).value_or(""); }

  /// These are null if the group has no policy.
  const Supervision* supervision() const { return supervision_.get(); }
  Supervision* edit_supervision() { return supervision_ ? &supervision_.edit() : nullptr; }
  const Policy* policy() const { return supervision_ ? &supervision_->policy : nullptr; }
  /// Empty if the group has no policy.
  const Parking& parking() const;

  /// Whether the group has yet to read this id, or has it pending or parked.
  bool needs(Id id) const { return id > progress.last_delivered || pending_.contains(id) || parking().contains(id); }
  /// The group needs no id below this.
  Id first_needed() const;

  /// Marks a consumer as seen. Null if there is none.
  Consumer* see(View name, Millis time) {
    Consumer* consumer = consumers_.edit(name);
    if (consumer) consumer->seen_at = time;
    return consumer;
  }
  Consumer& see_or_add(View name, Millis time);
  /// The consumer must exist. What it has pending goes with it.
  void drop(View name);

  /// Makes an entry pending as the row says, whether or not it was before.
  void assign(const Pending& row);
  /// Makes an entry no longer pending or, if it was not, no longer parked.
  void forget(Id id);
  void set_policy(const std::optional<Policy>& policy);

  void save(Writer& writer) const;
  void load(Reader& reader);

 private:
  PendingList pending_;
  Roster<Consumer> consumers_;
  Table names_;  // By number.
  ConsumerNumber last_number_ = 0;
  Ref<Supervision> supervision_;
};

}  // namespace millrace::streams
