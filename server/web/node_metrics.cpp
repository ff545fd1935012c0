#include "server/web/node_metrics.h"

#include <fmt/core.h>

#include <map>

#include "server/admin/standing.h"
#include "server/admin/topology.h"
#include "server/web/series.h"

namespace millrace::web {
namespace {

void write_followers(Exposition& out, const cluster::Status& node) {
  using Peer = const cluster::PeerStatus*;
  Series<Peer> series{out};
  std::map<View, int> namesakes;  // Plain copies may all call themselves 127.0.0.1:6379.
  for (const cluster::PeerStatus& peer : node.peers) {
    const int count = ++namesakes[peer.address];
    series.include(&peer, Exposition::labels(
                              {{"follower", count == 1 ? peer.address : fmt::format("{}#{}", peer.address, count)}}));
  }
  series.write("follower_linked", "1 while a follower is connected.", [](Peer peer) { return peer->is_linked; });
  series.write("follower_in_sync", "1 while commits wait for it. A plain copy has no series.",
               [](Peer peer) { return only_if(peer->is_member, peer->is_in_sync); });
  series.write("follower_lag_batches", "Batches that it has yet to write.", [&](Peer peer) {
    return only_if(peer->is_linked, server::batches_between(peer->position, node.position));
  });
  series.write("follower_lag_seconds", "How long ago it had all that there was.",
               [](Peer peer) { return only_if(peer->is_linked, in_seconds(peer->lag)); });
}

}  // namespace

void write_node(Exposition& out, const cluster::Status& node) {
  using cluster::Phase;
  if (server::is_alone(node)) return;
  const auto add = [&](View name, View help, auto value) { out.single(name, help, static_cast<double>(value)); };
  out.family("node_info", "Always 1.");
  out.sample(Exposition::labels({{"node_group", node.group}, {"address", node.address}}), 1);
  out.family("node_phase", "1 for what the node is doing, and 0 for the rest.");
  for (int number = 0; number <= static_cast<int>(Phase::halted); ++number) {
    const auto phase = static_cast<Phase>(number);
    out.sample(Exposition::labels({{"phase", name_of(phase)}}), phase == node.phase ? 1 : 0);
  }
  add("node_position", "The last batch in its log.", node.position);
  add("node_committed_position", "The last batch that it knows to be committed.", node.committed);
  add("node_snapshots_taken_total", "Times that it has replaced its data with its leader's.", node.snapshots_taken);
  add("node_snapshots_sent_total", "Times that it has sent all its data to a follower.", node.snapshots_sent);

  if (!node.group.empty()) {
    add("node_epoch", "The highest epoch that it has seen. Each new leader starts one.", node.epoch);
    add("node_in_sync", "1 while it is in the in-sync set.", node.is_in_sync);
    add("nodes_in_sync", "The size of that set. Writes take two.", server::count_in_sync(node));
    add("leader_changes_total", "Changes of leader that it has seen.", node.leader_changes);
    add("etcd_reachable", "1 while it can reach etcd.", node.reaches_etcd);
  }
  if (leads(node.phase)) return write_followers(out, node);
  add("node_lag_batches", "Batches that its leader last said it had, and that it lacks.",
      server::batches_between(node.position, node.leader_position));
  add("leader_silence_seconds", "The time since it heard from a leader.", in_seconds(node.silence));
}

ShardFigures ShardFigures::read(const cluster::ClusterRecords& records, const cluster::Status& node) {
  ShardFigures figures{.cluster = records.name};
  const auto add = [&](View name, View help, auto value) {
    figures.numbers.push_back({name, help, static_cast<double>(value)});
  };
  const cluster::SlotMap map = records.map.value_or(cluster::SlotMap{});
  const cluster::Move move = map.move.value_or(cluster::Move{});
  size_t leaderless = 0;
  for (const server::ShardView& shard : server::shards_of(records, node)) {
    if (shard.health() != server::ShardView::Health::up) leaderless += shard.slots.count();
  }
  add("shard_slots", "Slots that its shard owns.", map.slots_of(node.group).count());
  add("shard_slots_leaving", "Those that are moving to another.", move.from == node.group ? move.slots.count() : 0);
  add("shard_slots_arriving", "Slots that are moving to its shard.", move.to == node.group ? move.slots.count() : 0);
  add("shard_move_sent_bytes", "What it has sent of the slots that are leaving.", node.bytes_moved);
  add("cluster_slots_unassigned", "Slots that no shard owns.", slot_count - map.assigned().count());
  add("cluster_slots_leaderless", "Slots of shards that have no leader, or are not heard from.", leaderless);
  add("cluster_map_version", "It grows as a move begins and as it ends.", map.version);
  add("cluster_last_move_failed", "1 if the last move was rolled back.", !map.failure.empty());
  return figures;
}

void ShardFigures::write(Exposition& out) const {
  out.family("cluster_info", "Always 1.");
  out.sample(Exposition::labels({{"cluster_name", cluster}}), 1);
  for (const Figure& figure : numbers) out.single(figure.name, figure.help, figure.value);
}

}  // namespace millrace::web
