#pragma once

#include <absl/functional/function_ref.h>

#include "broker/base/clock.h"
#include "streams/id_tree.h"
#include "streams/roster.h"

namespace millrace::streams {

/// Stands for a consumer within its group. Numbers start at 1 and are never used twice.
using ConsumerNumber = uint64_t;
constexpr ConsumerNumber nobody = 0;

/// A hash of an entry's ORDERBY field. Two values with one hash would only take turns.
using OrderKey = uint64_t;
constexpr OrderKey unordered = 0;

/// Where a pending entry stands, and so what its `time` means. The numbers are part of the data format.
enum class Standing : uint8_t {
  leased,    // With a consumer since then: on the group's lease clock if it has a policy, else on the wall clock.
  extended,  // With a consumer until then, on the lease clock, for a `term` that it asked for.
  released,  // With nobody, and ready from then on, on the wall clock. Zero is at once.
  doomed,    // With nobody, on its way to the dead letters since then, on the wall clock. See `set_aside`.
};

/// An entry that was delivered and is not yet acknowledged. The entry itself may be gone.
struct Pending {
  /// The count stays here once it is reached. XNACK FATAL sets it.
  static constexpr uint64_t most_deliveries = INT64_MAX;
  /// Added to the time of a doomed entry whose letter is too large, which puts it behind all others.
  static constexpr Millis set_aside = Millis{1} << 62;

  Id id;
  ConsumerNumber owner = nobody;
  Millis delivered_at = 0;  // Zero if it has no owner.
  uint64_t deliveries = 0;
  size_t size = 0;  // Of the entry's content.
  Millis time = delivered_at;
  OrderKey order_key = unordered;
  Standing standing = Standing::leased;
  Millis term = 0;
  ConsumerNumber last_owner = nobody;  // If it has no owner now.
  bool fatal = false;                  // Whether it is doomed by XNACK FATAL, and not by its count.

  /// The clock can step back.
  Millis idle(Millis now) const { return std::max<Millis>(now - delivered_at, 0); }
  uint64_t next_count() const { return deliveries + (deliveries < most_deliveries ? 1 : 0); }

  void serialize(auto& archive) {
    archive(id, owner, delivered_at, deliveries, size, time, order_key, standing, term, last_owner, fatal);
  }
};

/// A group's pending entries: in order of id, by owner, and in order of time. Copying one takes constant time.
///
/// Entries are first delivered in order of both id and time, so such rows lie in a tree of their own that serves as
/// both. Only those that are claimed, retried or the like pay for an index by time.
class PendingList {
 public:
  /// Returns whether to go on. It must not change the list.
  using Visitor = absl::FunctionRef<bool(const Pending&)>;

  size_t size() const { return in_order_.size() + others_.size(); }
  bool empty() const { return size() == 0; }
  /// The sum of the rows' sizes.
  size_t bytes() const { return bytes_; }
  Id first_id() const { return first_in({})->id; }
  Id last_id() const;
  bool contains(Id id) const { return is_at(seek(in_order_, id), id) || is_at(seek(others_, id), id); }
  std::optional<Pending> find(Id id) const { return first_in({id, id}); }
  std::optional<Pending> first_in(IdRange range) const;

  size_t count_of(ConsumerNumber owner) const;
  /// Visits each consumer that has anything pending, with how much.
  void for_each_owner(absl::FunctionRef<void(ConsumerNumber, size_t)> visit) const;

  /// Visits in order of id the entries of `range`: all of them, or those of one consumer.
  void walk(IdRange range, std::optional<ConsumerNumber> owner, Visitor visit) const;
  /// The first `limit` of the same.
  std::vector<Pending> list(IdRange range, std::optional<ConsumerNumber> owner, size_t limit) const;

  /// Visits those of one standing in order of time, and at equal times in the order in which they were set.
  void walk_by_time(Standing standing, Visitor visit) const;
  std::optional<Pending> earliest(Standing standing) const;
  std::optional<Pending> first_set_aside() const;
  /// How many released entries are ready at `now`.
  size_t count_ready(Millis now) const;
  size_t count_doomed() const;
  /// No lease started later.
  Millis latest_lease() const { return in_order_from_; }

  /// Adds the row, or replaces the one with its id.
  void set(const Pending& row);
  /// Returns the row, if there was one.
  std::optional<Pending> erase(Id id);

  void save(Writer& writer) const {
    writer(in_order_, others_, by_time_, holdings_, highest_in_order_, in_order_from_, last_turn_, unowned_, bytes_);
  }
  void load(Reader& reader) {
    reader(in_order_, others_, by_time_, holdings_, highest_in_order_, in_order_from_, last_turn_, unowned_, bytes_);
  }

 private:
  bool follows_in_order(const Pending& row) const;

  // A row is a packed id, then the rest of a Pending as varints.
  Tree in_order_;
  Tree others_;
  Tree by_time_;  // For each of the others: its standing, time, turn and id.
  // Packed ids, by the bytes of their owner's number. A tree each keeps a consumer's work at the two ends of one.
  Roster<Tree> holdings_;
  Id highest_in_order_;
  Millis in_order_from_ = 0;  // The earliest time of a row that is behind all leased ones.
  uint64_t last_turn_ = 0;
  size_t unowned_ = 0;
  size_t bytes_ = 0;
};

}  // namespace millrace::streams
