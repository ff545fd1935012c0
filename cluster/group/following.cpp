// What a member does while it does not lead.

#include <spdlog/spdlog.h>

#include "cluster/group/member.h"
#include "cluster/group/succession.h"

namespace millrace::cluster {

void Member::follow() {
  follows_log_ = follows_log_ || local_.follow();
  if (!follows_log_) return;
  const std::optional<GroupState>& state = records_.state;
  const bool has_won =
      claim_ && state && state->token == claim_->token && state->leader == id() && state->epoch == epoch_;
  if (has_won && !is_stopping_) return begin_reign();

  const Phase before = follower_.phase();
  follower_.receive();
  is_loading_ = false;
  if (follower_.has_link() && follower_.leader_epoch() > epoch_)
    note_epoch(follower_.leader_epoch(), follower_.leader());
  if (const auto refusal = follower_.take_refusal()) note_epoch(refusal->epoch, refusal->leader);
  if (const auto resignation = follower_.take_resignation()) {
    is_successor_ = resignation->successor == address_;
    claims_from_ = local_.now() + timing::handover;
  }
  if (follower_.phase() != before) review_at_ = local_.now();
  if (follower_.is_ready_to_connect()) connect();
  follower_.set_service();
  if (local_.now() >= review_at_) consider_claim();
}

// Without etcd, the others are asked in turn. Any of them knows the leader, or is the leader.
void Member::connect() {
  const std::vector<Bytes>& peers = local_.identity().peers;
  const bool has_leader = !leader_.empty() && leader_ != address_;
  if (has_leader && (coordinator_.is_reachable() || follower_.leader() != leader_ || peers.empty())) {
    follower_.connect(leader_);
  } else if (!coordinator_.is_reachable() && !peers.empty()) {
    follower_.connect(peers[next_peer_++ % peers.size()]);
  }
}

Bytes Member::explain_wait() const {
  const std::optional<GroupState>& state = records_.state;
  if (state && state->leader != id() && address_of(state->leader) == address_ &&
      records_.nodes.contains(state->leader)) {
    return fmt::format(
        "etcd has another folder leading at this node's address, {}. If that lasts, see --announce-address", address_);
  }
  return explain_vacancy(records_);
}

void Member::consider_claim() {
  announce();
  const auto own = records_.nodes.find(id());
  if (own == records_.nodes.end() || !coordinator_.is_reachable()) return;
  own->second = announced_.second;  // What etcd has of it may be a moment old.

  const Bytes vacancy = own->second.phase == Phase::seeking ? explain_wait() : "";
  if (vacancy != vacancy_ && !vacancy.empty()) spdlog::warn("{}", vacancy);
  vacancy_ = vacancy;

  if (is_stopping_ || !local_.is_open() || local_.log().is_waiting_for_space()) return;
  if (is_successor_ && local_.now() < claims_from_ && is_eligible(records_, id())) return claim();

  const std::optional<Duration> wait = wait_before_claim(records_, id(), failed_reigns_);
  if (!wait) return vacant_since_.reset();
  if (!vacant_since_) vacant_since_ = local_.now();
  if (local_.now() >= std::max(*vacant_since_ + *wait, claims_from_)) claim();
}

// The claim lands only if the state is unchanged, and so only while this node is still in the set. Until the node sees
// that, the old leader can commit nothing without it, and so nothing that it will lack.
void Member::claim() {
  if (coordinator_.is_proposing()) return;
  if (!claim_ || claim_->revision != records_.state_revision) {
    claim_ = {records_.state_revision, local_.engine().random()()};
  }
  GroupState next = records_.state.value_or(GroupState{.in_sync = {id()}});
  ++next.epoch;
  next.leader = id();
  next.token = claim_->token;
  next.cluster = cluster_;
  coordinator_.propose(records_.swap_state(next));
}

}  // namespace millrace::cluster
