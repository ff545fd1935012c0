#pragma once

#include <deque>

#include "cluster/group/records.h"
#include "cluster/replication/source.h"
#include "cluster/replication/timing.h"

namespace millrace::cluster {

/// One epoch, as its leader runs it: it keeps the in-sync set, and says what is committed.
///
/// The set only changes in etcd first. Until it is known what has become of a change, a batch needs every node that is
/// in the set or may be, so whichever set wins, each of its members has every committed batch.
class Reign {
 public:
  /// The start record has just been written.
  Reign(LocalCopy& local, const Source& source, Coordinator& coordinator, const GroupRecords& records, MemberId self);

  const GroupState& state() const { return state_; }
  /// The records must be of this epoch, or have no state.
  void adopt(const GroupRecords& records);
  /// Takes in the followers' acknowledgements.
  void commit();
  /// Asks etcd for the set that there should be, if that is another.
  void review(const GroupRecords& records);

  /// Whether the start record is committed.
  bool has_begun() const { return local_.committed() >= first_position_; }
  bool is_stalled() const { return troubled_since_ && local_.now() - *troubled_since_ >= timing::stall; }
  /// Whether so much is not yet committed that producers should wait for the followers.
  bool is_far_ahead() const;
  /// Why it cannot commit, as a sentence for the operator.
  Bytes trouble() const;
  /// The address of a follower that is in the set and has the whole log, this one if `wanted` is not empty.
  std::optional<Bytes> find_successor(View wanted) const;
  bool can_hand_over(View wanted) const;

 private:
  struct LogEnd {
    uint64_t position;
    uint64_t bytes_written;
  };

  void note_log_end();
  const Feed* feed_of(const MemberId& member) const;
  bool keeps_up(const MemberId& member) const;
  bool makes_headway(const MemberId& member) const;
  bool is_own_disk_hung();
  void choose_joiners();
  void list_awaited();

  LocalCopy& local_;
  const Source& source_;
  Coordinator& coordinator_;
  MemberId self_;
  GroupState state_;
  int64_t revision_ = 0;
  uint64_t first_position_ = local_.horizon();
  Instant began_at_ = local_.now();
  Members expected_;         // Those that were following the last leader, and so get a moment to connect.
  Members joiners_;          // They are waited for, so that they come to have all that is committed.
  Members proposed_;         // In any set that was proposed at this revision.
  Members awaited_;          // All of the above but this node.
  std::deque<LogEnd> ends_;  // As each turn found it, from the last that is committed.
  uint64_t reviewed_commit_ = 0;
  std::optional<Instant> troubled_since_;
  uint64_t own_mark_ = 0;
  Instant own_marked_at_ = local_.now();
};

}  // namespace millrace::cluster
