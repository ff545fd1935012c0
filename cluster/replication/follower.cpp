#include "cluster/replication/follower.h"

#include <spdlog/spdlog.h>

#include "broker/base/hash.h"
#include "broker/base/host_port.h"
#include "cluster/replication/messages.h"
#include "cluster/replication/rejoining.h"
#include "cluster/replication/timing.h"
#include "persistence/compactor.h"

namespace millrace::cluster {
namespace {

using namespace std::chrono_literals;

constexpr size_t max_applied_per_turn = 2 * mib;
constexpr Duration first_retry_delay = 5ms;
constexpr int most_doublings = 6;

}  // namespace

void Follower::connect(Bytes leader) {
  if (leader != leader_) was_refused_ = false;
  leader_ = std::move(leader);
  channel_.emplace(dialer_.dial(leader_));
  introduction_.emplace(channel_->link(), local_.host().login(), Purpose::log);
  stage_ = Stage::introducing;
  connected_at_ = local_.now();
}

void Follower::leave(View next_leader) {
  if (channel_ && stage_ > Stage::introducing) {
    channel_->send(wire::Refusal{.epoch = local_.identity().epoch, .leader = Bytes{next_leader}});
  }
  reconnect();
  was_refused_ = false;
}

void Follower::allow_replacement() {
  may_be_replaced_ = true;
  halt_reason_.clear();
}

void Follower::reconnect() {
  channel_.reset();
  snapshot_.reset();
  cut_at_.reset();
  stage_ = Stage::introducing;
  has_more_ = is_leader_stalled_ = false;
  failures_ = 0;
  retry_at_ = local_.now();
}

void Follower::fail(View reason) {
  Bytes trouble = fmt::format("Cannot follow {}: {}", leader_, reason);
  if (trouble != trouble_) spdlog::warn("{}", trouble);
  trouble_ = std::move(trouble);
  was_refused_ = channel_ && channel_->link().state() == Link::State::refused;
  const int failures = failures_;
  reconnect();
  failures_ = std::min(failures + 1, most_doublings);
  retry_at_ += first_retry_delay * (1 << failures) - first_retry_delay;
}

void Follower::receive() {
  if (!channel_) return;
  try {
    read_link();
    // Loading lets the engine poll, which moves what the link holds. So it comes when no message is in hand.
    if (cut_at_) {
      channel_.reset();
      has_caught_up_ = false;
      local_.cut(*cut_at_) ? reconnect() : fail("the disk is full");
    } else if (snapshot_ && snapshot_->is_whole()) {
      channel_.reset();
      if (!local_.install(*snapshot_, origin_)) return fail("the disk is full");
      may_be_replaced_ = false;
      ++snapshots_taken_;
      reconnect();
    }
  } catch (const CorruptData& error) {
    fail(error.what());
  } catch (const persistence::DiskFull& error) {
    fail(error.what());
  }
}

void Follower::read_link() {
  if (stage_ == Stage::introducing) {
    const Introduction::Outcome outcome = introduction_->advance(channel_->link());
    if (outcome == Introduction::Outcome::refused) return fail(introduction_->refusal());
    if (outcome == Introduction::Outcome::done) {
      const Identity& identity = local_.identity();
      channel_->send(wire::Hello{group_, address_, identity.folder_id, group_.empty() ? 0 : identity.epoch});
      stage_ = Stage::greeting;
    }
  }
  if (channel_->has_heard() && stage_ > Stage::greeting) heard_at_ = local_.now();

  has_more_ = false;
  for (size_t applied = 0; stage_ != Stage::introducing && !cut_at_ && !(snapshot_ && snapshot_->is_whole());) {
    if (local_.is_open() && local_.log().is_waiting_for_space()) return fail("the disk is full");
    if (applied >= max_applied_per_turn) {
      has_more_ = true;
      heard_at_ = local_.now();
      return;
    }
    const auto frame = channel_->next();
    if (!frame) break;
    applied += frame->body.size();
    take(*frame);
  }
  if (!channel_ || cut_at_ || (snapshot_ && snapshot_->is_whole())) return;
  if (!channel_->is_open()) return fail(channel_->link().fault());
  const bool is_late =
      stage_ > Stage::greeting ? silence() > timing::follower_timeout : local_.now() - connected_at_ > timing::greeting;
  if (is_late) fail("it does not answer");
}

void Follower::take(wire::Frame frame) {
  if (frame.kind == wire::Batch::kind && stage_ == Stage::following) {
    const auto batch = frame.take<wire::Batch>();
    apply(batch, frame.body);
  } else if (frame.kind == wire::Heartbeat::kind && stage_ > Stage::greeting) {
    const auto beat = frame.take<wire::Heartbeat>();
    leader_position_ = beat.position;
    is_leader_stalled_ = beat.is_stalled;
    if (stage_ == Stage::following) note_progress(beat.committed);
  } else if (frame.kind == wire::Messages::kind) {
    deliver_messages(local_.host(), frame.body);
  } else if (frame.kind == wire::Welcome::kind && stage_ == Stage::greeting) {
    join(frame.take<wire::Welcome>());
  } else if (frame.kind == wire::Snapshot::kind && (stage_ == Stage::asking || stage_ == Stage::following)) {
    begin_snapshot(frame.take<wire::Snapshot>().checkpoint);
  } else if (frame.kind == wire::Piece::kind && stage_ == Stage::copying) {
    const auto piece = frame.take<wire::Piece>();
    if (hash_bytes(frame.body, 0) != piece.checksum) throw CorruptData{"a snapshot was damaged on its way"};
    snapshot_->add(frame.body);
  } else if (frame.kind == wire::Resignation::kind) {
    resignation_ = frame.take<wire::Resignation>();
    reconnect();
  } else if (frame.kind == wire::Refusal::kind) {
    refusal_ = frame.take<wire::Refusal>();
    if (!HostPort::parse(refusal_->leader)) refusal_->leader.clear();
    fail(refusal_->reason);
  } else {
    throw CorruptData{"it sent a message out of turn"};
  }
}

void Follower::join(const wire::Welcome& welcome) {
  if (welcome.log.epochs.empty()) throw CorruptData{"it has no epoch"};
  if (!group_.empty() && welcome.epoch < local_.identity().epoch) return fail("a later epoch has begun");
  if (local_.is_open() && !local_.storage().commit()) return fail("the disk is full");
  const Rejoining plan =
      plan_rejoining({.identity = local_.identity(),
                      .is_open = local_.is_open(),
                      .has_keys = local_.has_keys(),
                      .log = local_.summary(),
                      .snapshot_position = local_.is_open() ? local_.storage().compactor().snapshot_position() : 0,
                      .committed = group_.empty() ? std::nullopt : std::optional{local_.committed()},
                      .may_be_replaced = may_be_replaced_},
                     welcome.log);
  if (plan.way == Rejoining::Way::halt) {
    halt_reason_ = fmt::format("This node will not follow {}, since {}. To give that data up, {}", leader_, plan.reason,
                               group_.empty() ? "send it REPLICAOF again" : "start it on an empty folder");
    spdlog::error("{}", halt_reason_);
    return reconnect();
  }

  // The fence is on disk before anything is acknowledged.
  local_.edit_identity([&](Identity& identity) {
    identity.group = group_;
    if (!group_.empty()) identity.epoch = welcome.epoch;
    identity.is_copy = true;
  });
  leader_epoch_ = welcome.epoch;
  leader_position_ = position_at_welcome_ = welcome.log.position;
  origin_ = welcome.log.epochs.front().token;
  heard_at_ = local_.now();
  was_refused_ = false;
  if (plan.way == Rejoining::Way::cut) {
    cut_at_ = plan.position;
    return;
  }
  const bool resumes = plan.way == Rejoining::Way::resume;
  channel_->send(wire::Start{resumes ? std::optional{plan.position} : std::nullopt});
  stage_ = resumes ? Stage::following : Stage::asking;
  acknowledged_at_ = Instant::min();
  if (resumes) spdlog::info("Following {} from batch {}", leader_, plan.position);
}

void Follower::begin_snapshot(const persistence::Checkpoint& checkpoint) {
  spdlog::info("Taking a snapshot of {} bytes from {}", checkpoint.snapshot_size(), leader_);
  stage_ = Stage::copying;
  has_caught_up_ = false;
  // The old data is the last resort if the leader is lost meanwhile, so it stays if there is room for both.
  const bool is_cramped = local_.disk().free_space() < checkpoint.snapshot_size() + checkpoint.snapshot_size() / 8;
  if (is_cramped && !local_.discard()) return fail("the disk is full");
  snapshot_.emplace(local_.disk(), checkpoint);
}

void Follower::apply(const wire::Batch& batch, View effects) {
  if (batch.header.position != local_.horizon() + 1) throw CorruptData{"it sent a batch out of turn"};
  if (hash_bytes(effects, batch.header.salt) != batch.header.effects_checksum) {
    throw CorruptData{"a batch was damaged on its way"};
  }
  local_.append(batch.header, effects);
  leader_position_ = std::max(leader_position_, batch.header.position);
  note_progress(batch.committed);
}

void Follower::note_progress(uint64_t committed) {
  local_.note_committed(committed);
  has_caught_up_ = has_caught_up_ || local_.horizon() >= position_at_welcome_;
  may_be_replaced_ = false;
  failures_ = 0;
  trouble_.clear();
}

void Follower::acknowledge() {
  if (!channel_ || stage_ <= Stage::greeting) return;
  const wire::Ack ack =
      stage_ == Stage::following ? wire::Ack{local_.log().written(), local_.log().synced()} : wire::Ack{};
  const bool is_news = ack.written != acknowledged_.written || ack.synced != acknowledged_.synced;
  if (!is_news && local_.now() < acknowledged_at_ + timing::heartbeat) return;
  channel_->send(ack);
  acknowledged_ = ack;
  acknowledged_at_ = local_.now();
  if (local_.is_torn() && ack.synced >= position_at_welcome_) local_.mend();
}

Phase Follower::phase() const {
  if (!halt_reason_.empty()) return Phase::halted;
  if (!channel_ || stage_ <= Stage::greeting || silence() > timing::silence) return Phase::seeking;
  return stage_ == Stage::following ? Phase::following : Phase::copying;
}

void Follower::set_service() {
  using enum Service::Level;
  Engine& engine = local_.engine();
  const auto serve = [&](Service::Level level, View refusal) {
    if (engine.service().level != level || engine.service().refusal != refusal)
      engine.set_service({level, Bytes{refusal}});
  };
  const bool is_plain = group_.empty();
  const Phase doing = phase();
  if (!local_.is_open() || doing == Phase::copying || (doing == Phase::following && !has_caught_up_)) {
    return serve(none, "LOADING this node is catching up with its leader");
  }
  if (is_plain && doing != Phase::following && silence() > timing::silence) local_.note_committed(UINT64_MAX);
  const bool is_stuck = local_.committed() < local_.horizon() && (silence() > timing::stall || is_leader_stalled_);
  if (is_stuck && engine.service().level != none) engine.drop_uncommitted();
  if (is_stuck || (!is_plain && (doing == Phase::halted || local_.committed() == 0))) {
    return serve(none, "MASTERDOWN this node has no leader to say what is committed");
  }
  serve(reads, "READONLY You can't write against a read only replica.");
}

void Follower::describe(Status& status) const {
  status.trouble = halt_reason_.empty() ? trouble_ : halt_reason_;
  status.leader_position = leader_position_;
  status.silence = silence();
  status.snapshots_taken = snapshots_taken_;
}

}  // namespace millrace::cluster
