// What a member does whether or not it leads. leading.cpp and following.cpp have the rest.

#include "cluster/group/member.h"

#include <spdlog/spdlog.h>

#include "broker/base/host_port.h"
#include "cluster/group/succession.h"

namespace millrace::cluster {
namespace {

using namespace std::chrono_literals;

constexpr Duration time_between_reviews = 5ms;
constexpr size_t most_peers_remembered = 16;

}  // namespace

Member::Member(LocalCopy& local, Source& source, Coordinator& coordinator, const NodeOptions& options)
    : local_{local},
      source_{source},
      coordinator_{coordinator},
      group_{options.group},
      cluster_{options.cluster},
      address_{options.address},
      follower_{local, *options.dialer, group_, address_} {}

void Member::before_commit() {
  if (!std::exchange(has_opened_, true)) {
    note_loading();
    local_.open();
  }
  if (!local_.has_identity()) local_.edit_identity([](Identity& /*identity*/) {});
  if (coordinator_.poll()) read_records();
  if (const auto news = source_.take_news()) note_epoch(news->epoch, news->leader);
  reign_ ? lead() : follow();
  is_loading_ = false;
  if (local_.now() < review_at_) return;
  review_at_ = local_.now() + time_between_reviews;
  announce();
  announce_leader();
}

void Member::after_commit() {
  if (reign_) reign_->commit();
  source_.send(reign_ && reign_->is_stalled());
  follower_.acknowledge();
}

std::optional<Duration> Member::time_to_next_work() const {
  if (!has_opened_ || follower_.has_more_to_apply()) return Duration{};
  const bool is_changing = reign_ ? handover_ || (!reign_->has_begun() && !reign_->is_stalled())
                                  : phase() == Phase::seeking && follower_.silence() < timing::feed_timeout;
  return is_changing ? time_between_reviews : timing::tick;
}

void Member::note_loading() {
  coordinator_.keep_alive();
  is_loading_ = true;
  announce();  // Even with no folder id yet, so that no empty node founds the group meanwhile.
}

Phase Member::phase() const {
  if (is_loading_) return Phase::loading;
  if (reign_) return reign_->is_stalled() ? Phase::stalled : Phase::leading;
  // A leader that can neither commit nor reach etcd is as good as gone.
  const bool is_useless =
      follower_.is_leader_stalled() && records_.state && !records_.nodes.contains(records_.state->leader);
  return is_useless && follower_.phase() == Phase::following ? Phase::seeking : follower_.phase();
}

void Member::read_records() {
  review_at_ = local_.now();
  const Entries* entries = coordinator_.entries();
  if (entries == nullptr) return;
  records_ = GroupRecords::read(*entries);
  if (const auto& state = records_.state;
      state && !state->cluster.empty() && !cluster_.empty() && state->cluster != cluster_) {
    throw std::runtime_error{
        fmt::format("the group {} is a shard of the cluster {}. Groups that share an etcd need different names", group_,
                    state->cluster)};
  }
  // An older set may have members that lack what has been committed since.
  if (const auto& state = records_.state) {
    const std::pair age{state->epoch, state->serial};
    newest_state_ = std::max(newest_state_, age);
    if (age < newest_state_) records_.state.reset();
  }
  if (records_.state) note_epoch(records_.state->epoch, address_of(records_.state->leader));
  remember_peers();
}

void Member::note_epoch(uint32_t epoch, View leader) {
  if (epoch < epoch_ || (epoch == epoch_ && (leader.empty() || leader == leader_))) return;
  const bool is_later = std::exchange(epoch_, epoch) < epoch;
  leader_ = leader;
  source_.point_to(leader_);
  if (!local_.identity().group.empty()) local_.edit_identity([&](Identity& identity) { identity.epoch = epoch; });
  if (!is_later) return;
  vacant_since_.reset();
  is_successor_ = false;
  claims_from_ = local_.now();
  if (follower_.leader_epoch() < epoch || !follower_.has_link()) follower_.leave(leader_);
}

void Member::remember_peers() {
  std::vector<Bytes> peers = local_.identity().peers;
  for (const auto& [member, presence] : records_.nodes) {
    const Bytes address = address_of(member);
    if (address != address_ && std::ranges::count(peers, address) == 0) peers.insert(peers.begin(), address);
  }
  peers.resize(std::min(peers.size(), most_peers_remembered));
  // One that was pushed out would only push out another.
  if (records_.nodes.size() <= most_peers_remembered) {
    local_.edit_identity([&](Identity& identity) { identity.peers = peers; });
  }
}

void Member::announce() {
  // If it said that it was seeking, its successor would wait for it to connect.
  if (is_stopping_ && !reign_) return;
  Presence presence{.phase = phase(),
                    .epoch = epoch_,
                    .has_joined = !local_.identity().group.empty(),
                    .cluster = cluster_,
                    .claims = claims_};
  if (presence.phase == Phase::seeking || presence.phase == Phase::stalled || presence.phase == Phase::halted) {
    presence.log_epoch = local_.last_epoch();
    presence.position = local_.horizon();
    presence.has_keys = local_.has_keys();
    presence.is_torn = local_.is_torn() || !local_.is_open();
    presence.was_refused = follower_.was_refused() && follower_.leader() == leader_;
    presence.trouble = follower_.halt_reason();
  }
  if (std::pair next{id(), std::move(presence)}; next != announced_) {
    announced_ = std::move(next);
    coordinator_.announce(Bytes{GroupRecords::presence_prefix} + announced_.first, announced_.second.encode());
  }
}

// A node that is cut off from both etcd and the rest cannot tell, and must let clients ask another.
Bytes Member::known_leader() const {
  if (reign_) return !reign_->is_stalled() || coordinator_.is_reachable() ? address_ : Bytes{};
  const Phase doing = phase();
  if (doing == Phase::following || doing == Phase::copying) return follower_.leader();
  const bool is_listed =
      records_.state && records_.state->epoch == epoch_ && records_.nodes.contains(records_.state->leader);
  return coordinator_.is_reachable() && is_listed && leader_ != address_ && !follower_.was_refused() ? leader_
                                                                                                     : Bytes{};
}

// In the words of Redis Sentinel, which its clients listen for.
void Member::announce_leader() {
  const Bytes leader = known_leader();
  if (leader.empty() || leader == announced_leader_) return;
  const auto from = HostPort::parse(std::exchange(announced_leader_, leader));
  const auto to = HostPort::parse(leader);
  if (!from || !to) return;
  ++leader_changes_;
  local_.host().publish_here(false, "+switch-master",
                             fmt::format("{} {} {} {} {}", group_, from->host, from->port, to->host, to->port));
}

void Member::describe(Status& status) const {
  follower_.describe(status);
  status.group = group_;
  status.phase = phase();
  if (reign_) {
    status.trouble = reign_->is_stalled() ? reign_->trouble() : "";
  } else if (status.phase == Phase::seeking && !coordinator_.is_reachable()) {
    status.trouble = "etcd cannot be reached" + (status.trouble.empty() ? "" : ". " + status.trouble);
  } else if (status.phase == Phase::seeking && !vacancy_.empty()) {
    status.trouble = vacancy_;
  }
  status.epoch = epoch_;
  status.reaches_etcd = coordinator_.is_reachable();
  status.leader = known_leader();
  status.leader_changes = leader_changes_;

  const GroupState none;
  const Members& in_sync = (reign_ ? reign_->state() : records_.state ? *records_.state : none).in_sync;
  status.is_in_sync = in_sync.contains(id());
  std::map<Bytes, PeerStatus> peers;
  for (const MemberId& member : in_sync) peers[address_of(member)].is_in_sync = true;
  for (const auto& [member, presence] : records_.nodes) {
    peers[address_of(member)] = {.is_in_sync = in_sync.contains(member), .phase = presence.phase};
  }
  if (!status.leader.empty() && !peers[status.leader].phase) peers[status.leader].phase = Phase::leading;
  peers.erase(address_);
  for (auto& [address, peer] : peers) {
    peer.address = address;
    peer.is_member = true;
    status.peers.push_back(std::move(peer));
  }
}

}  // namespace millrace::cluster
