#pragma once

#include "cluster/group/reign.h"
#include "cluster/node_options.h"
#include "cluster/replication/follower.h"
#include "cluster/role.h"

namespace millrace::cluster {

/// A node of a group. It follows whoever leads the highest epoch, and claims the next when nobody does.
class Member final : public Role {
 public:
  Member(LocalCopy& local, Source& source, Coordinator& coordinator, const NodeOptions& options);

  void before_commit() override;
  void after_commit() override;
  std::optional<Duration> time_to_next_work() const override;
  void describe(Status& status) const override;

  /// Starts to hand over to the node at this address, or to any if it is empty. Returns false if this one does not
  /// lead, or that one is not in sync, or etcd is away.
  bool hand_over(View successor);
  /// Hands over if it can, and claims nothing from now on. Returns whether that is over.
  bool prepare_to_stop();
  /// The data is being loaded, which takes a while.
  void note_loading();

  /// Empty if it cannot tell.
  Bytes known_leader() const;
  /// Of the epoch that it leads, or zero.
  uint64_t reign_token() const { return reign_ ? reign_->state().token : 0; }
  /// For its Presence.
  void set_claims(Bytes claims) { claims_ = std::move(claims); }

 private:
  struct Claim {
    int64_t revision;
    uint64_t token;
  };
  struct Handover {
    Bytes successor;
    Instant until;
  };

  MemberId id() const { return member_id(address_, local_.identity().folder_id); }
  Phase phase() const;
  void read_records();
  void note_epoch(uint32_t epoch, View leader);
  void remember_peers();
  void announce();
  void announce_leader();

  void lead();
  void begin_reign();
  void end_reign(View successor = {});
  void advance_handover();
  void set_leaders_service();

  void follow();
  void connect();
  Bytes explain_wait() const;
  void consider_claim();
  void claim();

  LocalCopy& local_;
  Source& source_;
  Coordinator& coordinator_;
  Bytes group_;
  Bytes cluster_;
  Bytes address_;
  Follower follower_;
  std::optional<Reign> reign_;
  bool has_opened_ = false;
  bool is_loading_ = true;
  bool follows_log_ = false;  // Whether the local copy takes only a leader's batches.
  bool is_stopping_ = false;

  GroupRecords records_;
  std::pair<uint32_t, uint64_t> newest_state_;  // Its epoch and serial.
  Instant review_at_;
  uint32_t epoch_ = local_.identity().epoch;  // The highest that it has seen.
  Bytes leader_;                              // Of that epoch, if known.
  size_t next_peer_ = 0;
  std::pair<MemberId, Presence> announced_;
  Bytes claims_;
  Bytes announced_leader_;
  uint64_t leader_changes_ = 0;
  Bytes vacancy_;

  std::optional<Claim> claim_;
  std::optional<Instant> vacant_since_;
  Instant claims_from_;  // Until then it leaves the field to a named successor.
  bool is_successor_ = false;
  int failed_reigns_ = 0;

  std::optional<Handover> handover_;
  int64_t handover_revision_ = 0;
  bool was_stalled_ = false;
};

}  // namespace millrace::cluster
