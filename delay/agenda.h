#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "broker/base/clock.h"
#include "broker/limits/held_lines.h"
#include "broker/store/tree.h"

namespace millrace::delay {

/// An action waits in a lane: at first in the main one, and in its target's if it falls due and cannot be delivered.
/// Lanes are named by bytes that are part of the data format. No name is empty, or the start of another.
namespace lanes {

constexpr View main = "A";
/// One for all channels, since they are all held for the same reason.
constexpr View channels = "C";
/// For recurring actions, while memory or disk is short.
constexpr View shortage = "S";
Bytes of_key(View target);
/// For the actions that are larger than their target's whole limit. It sorts before the target's own lane.
Bytes of_limit(View target);
/// For the actions whose time zone cannot be found.
Bytes of_zone(View zone);
/// The lanes that are neither are tried again by time.
bool is_of_key(View lane);
bool is_of_limit(View lane);
/// What was given to `of_key`, `of_limit` or `of_zone`.
View name_of(View lane);

}  // namespace lanes

/// Which held lanes are worth another try. It is never stored: where there is none, they all are.
struct Retries : limits::Summons {
  /// These are worth it at `timed_at`.
  std::set<Bytes, std::less<>> timed_lanes;
  Millis timed_at = never;
};

/// How far a set with recurring actions has got in following the wall clock. It is never stored.
struct ClockCheck {
  /// One more than the number of corrections that it has taken in, or zero before its first check.
  uint32_t era = 0;
  /// While its scores are being recomputed, the place of a scan of its members.
  std::optional<uint64_t> cursor;
};

/// The actions of one sorted set, in order of lane, score and member.
///
/// Payloads lie here and not in the table of members, so that they are written and read in order of time, and the
/// pages of a long backlog stay unchanged.
class Agenda {
 public:
  struct Place {
    View lane;
    double score;
    View member;
  };

  struct Item {
    double score = 0;
    Bytes member;
    View action;  // Valid until the agenda changes.
  };

  bool empty() const { return records_.empty(); }
  size_t size() const { return records_.size(); }
  /// The stored size of the actions' commands.
  size_t command_bytes() const { return command_bytes_; }
  size_t count_held() const;
  /// Of those in the main lane.
  size_t count_due(Millis now) const;
  /// When the first of the main lane is due. A score such as 0 is no time, and does not count.
  Millis first_due_time() const;
  /// How long ago that was.
  Millis lateness(Millis now) const;
  /// Has `visit` see the first members that are due, though not always in a form that can be looked up.
  void preview_due(Millis now, size_t limit, absl::FunctionRef<void(View member)> visit) const;
  /// Why the actions of a lane are held.
  Bytes hold_reason(View lane) const;
  bool holds_any() const { return !empty() && !records_.back().starts_with(lanes::main); }
  std::vector<Bytes> held_lanes() const;
  std::optional<Item> first_in(View lane) const;
  /// Visits up to `limit` actions from the first, for as long as `visit` returns true. Returns how often it did.
  size_t walk_main_lane(size_t limit, absl::FunctionRef<bool(const Item&)> visit) const;
  std::optional<View> action_at(const Place& place) const;
  const Tree& records() const { return records_; }
  /// When an action falls due, a held one should be tried again, or the clock should be checked.
  Millis next_alarm() const;

  void insert(const Place& place, View action);
  /// These do nothing if there is no action at the place, and then `move` returns false.
  void erase(const Place& place);
  /// Erases the first of the main lane, and has `visit` see each.
  void erase_first(size_t count, absl::FunctionRef<void(const Item&)> visit);
  /// The action gets the rule that `change` makes of its own.
  bool move(const Place& from, const Place& to, absl::FunctionRef<View(View rule)> change);

  /// The latest time at which the score of a recurring action was computed, or zero if none ever was.
  Millis computed_at() const { return computed_at_; }
  void set_computed_at(Millis time) { computed_at_ = time; }
  const ClockCheck& clock_check() const { return clock_check_; }
  void set_clock_check(const ClockCheck& check) { clock_check_ = check; }

  /// From now on, a held lane that loses an action is noted in `retries`: the next one in it may fare better.
  void report_to(const std::shared_ptr<Retries>& retries) { retries_ = retries; }
  const Retries* retries() const { return retries_.lock().get(); }

  void save(Writer& writer) const;
  void load(Reader& reader);

 private:
  Tree records_;
  size_t command_bytes_ = 0;
  Millis computed_at_ = 0;
  ClockCheck clock_check_;
  std::weak_ptr<Retries> retries_;
};

}  // namespace millrace::delay
