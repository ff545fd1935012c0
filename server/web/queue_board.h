#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <bitset>

#include "broker/access/user.h"
#include "server/web/arrival_marks.h"
#include "server/web/queue_index.h"

namespace millrace::web {

/// The id that gives a stream entry's time may be anything that a client chose.
inline std::optional<Millis> age_at(std::optional<Millis> arrival, Millis now) {
  return arrival ? std::optional{now - std::clamp<Millis>(*arrival, 0, now)} : std::nullopt;
}

/// A queue's last reading, and what follows from those before it.
struct QueueRow : Reading {
  uint64_t departures = 0;
  /// In messages a second, between the last two sweeps.
  double rate_in = 0;
  double rate_out = 0;
  ArrivalMarks marks;

  size_t depth() const { return vitals.backlog.depth; }
  View type_name() const { return type ? type->name : "none"; }
  /// Exact if the vitals have a time, and otherwise a lower bound. Nothing if it is empty.
  std::optional<Millis> oldest_age(Millis now) const;
  Millis lateness(Millis now) const { return now - std::min(now, vitals.next_due.value_or(never)); }
};

/// Which queues a user may see: those that it could ask QINFO about. It can be used away from the engine's thread.
class Viewer {
 public:
  Viewer(const Registry& registry, const access::User& user);

  bool sees_any() const { return !selectors_.empty(); }
  bool sees_all() const { return is_unrestricted_; }
  bool sees(int db, View key) const;
  /// For a node of a cluster, which also has queues that are arriving or leaving, and serves one database.
  void keep_to(const SlotSet& slots) { slots_ = slots; }
  bool is_shown(const Reading& queue) const;

 private:
  bool is_unrestricted_;
  std::vector<access::Selector> selectors_;  // Those that allow QINFO.
  std::bitset<database_count> databases_;
  std::optional<SlotSet> slots_;
};

/// A copy of what is known of all queues, so that searching, sorting and adding up take none of the engine's time.
class QueueBoard {
 public:
  /// A sweep is `begin`, `take` for each slice and `end`. One that is cut short is taken up again later.
  void begin(Instant now);
  void take(std::vector<Reading>& readings, Millis now);
  void end(const QueueIndex::Sweep& sweep, Millis now);

  /// When the last sweep ended.
  Millis time() const { return time_; }
  /// The first sweep has nothing to compare with.
  bool has_rates() const { return seconds_ > 0; }
  size_t unlisted() const { return unlisted_; }
  /// Messages a second through queues that came and went between the last two sweeps, and got no row.
  double unseen_rate() const { return unseen_rate_; }

  void for_each(const Viewer& viewer, absl::FunctionRef<void(const QueueRow&)> visit) const;
  /// Null if there is none that the viewer sees.
  const QueueRow* find(const Viewer& viewer, int db, View key) const;
  /// How many letters wait in the group's dead-letter stream, which other groups may share.
  std::optional<size_t> dead_letters(const Viewer& viewer, int db, const GroupVitals& group) const;

 private:
  using Id = std::pair<int, uint64_t>;  // A database and a hash.

  void update(QueueRow& row, Reading reading, bool counts, Millis now);
  void erase(Id id);

  std::deque<QueueRow> rows_;  // Each look goes through all of them, which is several times as quick in sequence.
  absl::flat_hash_map<Id, size_t> places_;
  std::array<uint32_t, database_count> listings_{};
  uint64_t first_new_serial_ = 0;  // Of the names that have come since the last sweep began.
  std::vector<Id> moving_;         // The rows whose rates are not zero.
  std::optional<Instant> began_at_;
  double seconds_ = 0;  // Between the beginnings of the last two sweeps.
  Millis time_ = 0;
  size_t unlisted_ = 0;
  double unseen_rate_ = 0;
};

}  // namespace millrace::web
