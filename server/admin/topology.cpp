#include "server/admin/topology.h"

#include "server/admin/standing.h"

namespace millrace::server {
namespace {

std::vector<cluster::PeerStatus> members_in(const cluster::GroupRecords& group) {
  const cluster::Members in_sync = group.state ? group.state->in_sync : cluster::Members{};
  std::map<Bytes, cluster::PeerStatus> by_address;
  for (const cluster::MemberId& member : in_sync) by_address[cluster::address_of(member)].is_in_sync = true;
  for (const auto& [member, presence] : group.nodes) {
    by_address[cluster::address_of(member)] = {.is_in_sync = in_sync.contains(member), .phase = presence.phase};
  }
  std::vector<cluster::PeerStatus> members;
  for (auto& [address, member] : by_address) {
    member.address = address;
    members.push_back(std::move(member));
  }
  return members;
}

void take_members(ShardView& shard, std::vector<cluster::PeerStatus> members, const Bytes& leader) {
  if (!leader.empty()) shard.leader = {.address = leader};
  for (cluster::PeerStatus& member : members) {
    (member.address == leader ? *shard.leader : shard.followers.emplace_back()) = std::move(member);
  }
}

}  // namespace

// A leader whose lease has lapsed is alive for as long as anyone follows it.
ShardView::Health ShardView::health() const {
  using cluster::PeerStatus;
  if (!leader) return Health::down;
  if (leader->phase && leads(*leader->phase)) return Health::up;
  if (std::ranges::count(followers, std::optional{cluster::Phase::following}, &PeerStatus::phase) > 0) {
    return Health::up;
  }
  const auto is_heard = [](const PeerStatus& member) { return member.phase.has_value(); };
  return leader->phase || std::ranges::any_of(followers, is_heard) ? Health::down : Health::unheard;
}

std::vector<ShardView> shards_of(const cluster::ClusterRecords& records, const cluster::Status& own) {
  std::set<Bytes> names{own.group};
  for (const auto& [name, group] : records.groups) names.insert(name);
  std::vector<ShardView> shards;
  for (const Bytes& name : names) {
    ShardView& shard = shards.emplace_back(ShardView{.name = name, .is_own = name == own.group});
    if (records.map) {
      shard.slots = records.map->slots_of(name);
      shard.is_drained = records.map->drained.contains(name);
    }
    if (shard.is_own) {
      shard.epoch = own.epoch;
      take_members(shard, members_of(own), own.leader.empty() ? records.leader_of(name) : own.leader);
    } else {
      const cluster::GroupRecords& group = records.groups.at(name);
      shard.epoch = group.state ? group.state->epoch : 0;
      take_members(shard, members_in(group), records.leader_of(name));
    }
  }
  return shards;
}

}  // namespace millrace::server
