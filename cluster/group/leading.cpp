// What a member does while it leads.

#include <spdlog/spdlog.h>

#include "cluster/group/member.h"

namespace millrace::cluster {

void Member::begin_reign() {
  const GroupState& state = records_.state.value();
  follower_.leave(address_);
  if (!local_.engine().drop_uncommitted()) return;
  local_.edit_identity([&](Identity& identity) {
    identity.group = group_;
    identity.epoch = state.epoch;
  });
  local_.engine().set_service({Service::Level::held});
  if (!source_.lead({.number = state.epoch, .token = state.token, .is_forced = state.is_forced})) return;
  spdlog::info("Leading the group {} in epoch {}, from batch {}", group_, state.epoch, local_.horizon());
  for (const MemberId& member : state.in_sync) {
    if (member != id()) source_.expect(address_of(member));
  }
  claim_.reset();
  vacancy_.clear();
  follows_log_ = was_stalled_ = false;
  ++failed_reigns_;
  reign_.emplace(local_, source_, coordinator_, records_, id());
  local_.host().on_promotion();
  review_at_ = local_.now();
}

void Member::end_reign(View successor) {
  if (successor.empty()) {
    spdlog::warn("No longer leading: epoch {} has begun", epoch_);
  } else {
    spdlog::info("Handing over to {}", successor);
    claims_from_ = local_.now() + timing::handover;
  }
  Engine& engine = local_.engine();
  engine.set_service({Service::Level::none, "MASTERDOWN this node has stopped leading"});
  engine.drop_uncommitted();
  engine.stand_down({});
  source_.stop(successor);
  reign_.reset();
  handover_.reset();
  follower_.restart_silence();
  local_.host().on_demotion();
  review_at_ = local_.now();
}

void Member::lead() {
  const std::optional<GroupState>& state = records_.state;
  const GroupState& own = reign_->state();
  if (epoch_ > own.epoch || (state && state->epoch == own.epoch && state->token != own.token)) return end_reign();
  // An earlier epoch means that etcd has been restored from a backup. The set can then no longer change.
  const bool is_current = state && state->token == own.token;
  if (is_current) reign_->adopt(records_);
  reign_->commit();
  if (local_.now() >= review_at_ || !reign_->has_begun()) reign_->review(is_current ? records_ : GroupRecords{});
  if (reign_->has_begun()) failed_reigns_ = 0;

  if (const auto& wish = records_.handover;
      wish && std::exchange(handover_revision_, records_.handover_revision) != records_.handover_revision) {
    if (wish->epoch == epoch_ && !hand_over(wish->to)) spdlog::warn("There is no such node in sync to hand over to");
  }
  set_leaders_service();
  if (handover_) advance_handover();
}

void Member::set_leaders_service() {
  using enum Service::Level;
  Engine& engine = local_.engine();
  const bool is_stalled = reign_->is_stalled();
  if (!is_stalled) {
    if (std::exchange(was_stalled_, false)) spdlog::info("Taking writes again");
    if (reign_->is_far_ahead()) engine.pause({engine.clock().monotonic() + timing::write_pause, true});
    return engine.set_service({handover_ || !reign_->has_begun() ? held : full});
  }
  // Another node may be leading by now, which only clients that connect again can find out.
  if (!was_stalled_ && engine.drop_uncommitted()) {
    spdlog::warn("Refusing writes. {}", reign_->trouble());
    engine.stand_down({});
    was_stalled_ = true;
  }
  engine.set_service(
      {local_.committed() == local_.horizon() ? reads : none, "NOREPLICAS Not enough good replicas to write."});
}

bool Member::hand_over(View successor) {
  if (!reign_ || !reign_->has_begun() || !reign_->can_hand_over(successor)) return false;
  if (!handover_) handover_ = {Bytes{successor}, local_.now() + timing::handover};
  return true;
}

// Clients are held, so the log soon stops growing.
void Member::advance_handover() {
  if (const auto successor = reign_->find_successor(handover_->successor); successor && coordinator_.is_reachable()) {
    end_reign(*successor);
  } else if (local_.now() > handover_->until) {
    spdlog::warn("The handover is called off: the followers did not catch up, or etcd is away");
    handover_.reset();
  }
}

bool Member::prepare_to_stop() {
  if (!std::exchange(is_stopping_, true)) hand_over({});
  return !handover_;
}

}  // namespace millrace::cluster
