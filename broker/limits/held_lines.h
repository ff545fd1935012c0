#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "broker/keyspace/keyspace.h"

// Scheduled messages and dead letters that their target does not take stay in the value that they come from: their
// holder. Each part of a holder, such as a consumer group, stands in a line for its first message. Nothing here is
// stored: a value that holds messages and has no live Summons asks for an alarm at once, and lines up again.
namespace millrace {
class Waiters;
}

namespace millrace::limits {

class HeldLines;

/// What a holder's value can see of the lines. It keeps a weak pointer, which expires when the value leaves its key.
struct Summons {
  /// Those that should try again. Each must then wait anew, or leave.
  std::set<Bytes, std::less<>> parts;
  /// Why each part's line last failed to move.
  std::map<Bytes, std::shared_ptr<const Bytes>, std::less<>> reasons;
  /// The value has changed. Its alarm is rung whenever this becomes true, so a holder that cares clears it.
  bool changed = false;
};

/// Why a part is held. `summons` is null if it has expired.
Bytes reason_for(const Summons* summons, View part);

/// A message's call on a key in its holder's database.
struct Claim {
  View target;
  View type_name;  // Of the value that it adds to. Each has its own line, since the target can suit only one.
  double since;    // In Unix milliseconds.
};

/// The places of one value in the lines. Its alarm is rung when a part is summoned.
class Holder final : private Watcher {
 public:
  /// Finds the Summons that a value points to. It gives null for another type.
  using Identify = const Summons* (*)(const Value&);

  Holder(HeldLines& lines, int db, View key);
  Holder(const Holder&) = delete;
  ~Holder() override;

  Summons& summons() const { return *summons_; }
  bool is_idle() const { return places_.empty(); }
  bool waits_for(View part, View target) const;
  std::vector<Bytes> parts_at_front() const;

  /// The part is summoned when it comes to the front, and then whenever the target changes. `reason` is why it has just
  /// failed, or empty if it has not tried because it is behind others.
  void wait(View part, const Claim& claim, View reason);
  /// For what is larger than the target's whole limit. It holds up nobody, and is summoned when the limit changes.
  void wait_for_limit(View part, View target, View reason);
  void leave(View part);

 private:
  friend class HeldLines;
  struct Line;
  using Rank = std::pair<double, uint64_t>;
  struct Place {
    Line* line;
    Rank rank;
  };

  void on_change() override;
  void stand_in(Line& line, View part, double since, View reason);
  void summon(View part);

  HeldLines& lines_;
  int db_;
  Bytes key_;
  std::shared_ptr<Summons> summons_;  // Null once it has lapsed.
  Identify identify_ = nullptr;
  std::map<Bytes, Place, std::less<>> places_;
};

/// For each target, those that are held for it, oldest first.
class HeldLines {
 public:
  HeldLines(Keyspace& keyspace, Waiters& waiters);
  ~HeldLines();

  bool empty() const { return lines_.empty(); }
  /// Whether held messages come before a producer of this key.
  bool has_line(int db, View target) const;
  /// Whether an older message than this one, of a part of the value at `key`, is held for its target.
  bool is_behind(int db, View key, View part, const Claim& claim) const;

  /// Null unless the value that is at the key now has been enrolled there.
  Holder* find(int db, View key);
  /// The key must have no holder, and its value must point to `summons`. The result is valid for this batch.
  Holder& enrol(int db, View key, std::shared_ptr<Summons> summons, Holder::Identify identify);
  /// It leaves every line, and its Summons expires.
  void dismiss(Holder& holder);
  /// Each rings its alarm, and so lines up again when alarms next run.
  void dismiss_all();
  /// Frees what is of no more use. A watcher must not unwatch while it is being told of a change, so that waits for
  /// this.
  void sweep();

 private:
  friend class Holder;
  using Line = Holder::Line;
  using LineName = std::tuple<int, View, View>;  // Database, target and type name.

  Line& line_for(int db, View target, View type_name);

  Keyspace& keyspace_;
  Waiters& waiters_;
  std::map<LineName, std::unique_ptr<Line>> lines_;  // Each name points into its line.
  std::map<std::pair<int, View>, std::unique_ptr<Holder>> holders_;
  std::set<const Line*> emptied_;
  std::set<const Holder*> dismissed_;
  uint64_t last_arrival_ = 0;
};

}  // namespace millrace::limits
