// The subcommands of CLUSTER from which clients learn where the slots are. They show no data, so no commit delays them.

#include <fmt/format.h>

#include "server/admin/commands.h"
#include "server/admin/report.h"
#include "server/admin/standing.h"
#include "server/admin/topology.h"
#include "server/broker.h"

namespace millrace::server {
namespace {

using cluster::PeerStatus;
using cluster::Phase;
using Health = ShardView::Health;

std::vector<ShardView> known_shards(Broker& broker) { return shards_of(cluster_of(broker), broker.node().status()); }

bool is_offered(const PeerStatus& follower) { return follower.phase == Phase::following; }

void send_endpoint(Reply& reply, const PeerStatus& node) {
  const auto [host, port] = split_address(node.address);
  reply.array(4);
  reply.bulk(host);
  reply.integer(port);
  reply.bulk(node_id(node.address));
  reply.map(0);
}

void cluster_slots(Broker& broker, Reply& reply) {
  const std::vector<ShardView> shards = known_shards(broker);
  std::map<HashSlot, std::pair<HashSlot, const ShardView*>> ranges;
  for (const ShardView& shard : shards) {
    if (!shard.leader) continue;
    for (const auto [first, last] : cluster::ranges_of(shard.slots)) ranges[first] = {last, &shard};
  }
  reply.array(ranges.size());
  for (const auto& [first, rest] : ranges) {
    const auto [last, shard] = rest;
    reply.array(3 + std::ranges::count_if(shard->followers, is_offered));
    reply.integer(first);
    reply.integer(last);
    send_endpoint(reply, *shard->leader);
    for (const PeerStatus& follower : shard->followers) {
      if (is_offered(follower)) send_endpoint(reply, follower);
    }
  }
}

void send_shard_node(Reply& reply, const PeerStatus& node, View role, View health) {
  const auto [host, port] = split_address(node.address);
  reply.fields("id", node_id(node.address), "port", port, "ip", host, "endpoint", host, "role", role,
               "replication-offset", node.position, "health", health);
}

View health_of_follower(const PeerStatus& follower) {
  if (!follower.phase) return "fail";
  return is_offered(follower) ? "online" : "loading";
}

void cluster_shards(Broker& broker, Reply& reply) {
  const std::vector<ShardView> shards = known_shards(broker);
  reply.array(shards.size());
  for (const ShardView& shard : shards) {
    std::vector<HashSlot> ends;
    for (const auto [first, last] : cluster::ranges_of(shard.slots)) ends.insert(ends.end(), {first, last});
    reply.map(2);
    reply.bulk("slots");
    reply.send(ends);
    reply.bulk("nodes");
    reply.array(shard.followers.size() + (shard.leader ? 1 : 0));
    if (shard.leader)
      send_shard_node(reply, *shard.leader, "master", shard.health() == Health::down ? "fail" : "online");
    for (const PeerStatus& node : shard.followers) send_shard_node(reply, node, "replica", health_of_follower(node));
  }
}

// Nodes talk to each other on their clients' port, and send no pings.
Bytes node_line(Broker& broker, const ShardView& shard, const PeerStatus& node, View flags, View leader) {
  const auto [host, port] = split_address(node.address);
  return fmt::format("{} {}:{}@{} {}{} {} 0 0 {} {}", node_id(node.address), host, port, port,
                     node.address == broker.settings().announce_address ? "myself," : "", flags, leader, shard.epoch,
                     flags.ends_with("fail") ? "disconnected" : "connected");
}

Bytes leader_line(Broker& broker, const ShardView& shard) {
  constexpr std::array<View, 3> flags_by_health{"master", "master,fail?", "master,fail"};
  Bytes slots = cluster::spell_slots(shard.slots);
  std::ranges::replace(slots, ',', ' ');
  return node_line(broker, shard, *shard.leader, flags_by_health.at(static_cast<size_t>(shard.health())), "-") +
         (slots.empty() ? "" : " ") + slots;
}

std::vector<Bytes> follower_lines(Broker& broker, const ShardView& shard) {
  const Bytes leader = shard.leader ? node_id(shard.leader->address) : "-";
  std::vector<Bytes> lines;
  for (const PeerStatus& node : shard.followers) {
    const View flags_if_heard = is_offered(node) ? "slave" : "slave,fail?";
    lines.push_back(node_line(broker, shard, node, node.phase ? flags_if_heard : "slave,fail", leader));
  }
  return lines;
}

void cluster_nodes(Broker& broker, Reply& reply) {
  Bytes text;
  for (const ShardView& shard : known_shards(broker)) {
    if (shard.leader) text += leader_line(broker, shard) + '\n';
    for (const Bytes& line : follower_lines(broker, shard)) text += line + '\n';
  }
  reply.verbatim(text);
}

std::vector<Bytes> cluster_replicas(Broker& broker, View id) {
  const auto is_meant = [&](const PeerStatus& node) { return node_id(node.address) == id; };
  for (const ShardView& shard : known_shards(broker)) {
    if (shard.leader && is_meant(*shard.leader)) return follower_lines(broker, shard);
    if (std::ranges::any_of(shard.followers, is_meant)) refuse("ERR The specified node is not a master");
  }
  refuse(fmt::format("ERR Unknown node {}", id.substr(0, 128)));
}

// Some clients will not start while the state is "fail", so one shard's trouble does not make it so.
Report cluster_info(Broker& broker) {
  const cluster::ClusterRecords& records = cluster_of(broker);
  const std::vector<ShardView> shards = known_shards(broker);
  std::map<Health, size_t> slots;
  size_t assigned = 0;
  size_t nodes = 0;
  for (const ShardView& shard : shards) {
    slots[shard.health()] += shard.slots.count();
    assigned += shard.slots.count();
    nodes += shard.followers.size() + (shard.leader ? 1 : 0);
  }
  Report report;
  report.add("cluster_state", assigned == slot_count && slots[Health::down] < assigned ? "ok" : "fail");
  report.add("cluster_slots_assigned", assigned);
  report.add("cluster_slots_ok", slots[Health::up]);
  report.add("cluster_slots_pfail", slots[Health::unheard]);
  report.add("cluster_slots_fail", slots[Health::down]);
  report.add("cluster_known_nodes", nodes);
  report.add("cluster_size", std::ranges::count_if(shards, [](const ShardView& shard) { return shard.slots.any(); }));
  report.add("cluster_current_epoch", std::ranges::max(shards, {}, &ShardView::epoch).epoch);
  report.add("cluster_my_epoch", std::ranges::find(shards, true, &ShardView::is_own)->epoch);
  report.add("cluster_map_version", records.map ? records.map->version : 0);
  report.add("cluster_slots_moving", records.map && records.map->move ? records.map->move->slots.count() : 0);
  return report;
}

Bytes cluster_myid(Broker& broker) {
  cluster_of(broker);
  return node_id(broker.settings().announce_address);
}

Bytes cluster_myshardid(Broker& broker) { return node_id(cluster_of(broker).name + '/' + broker.settings().group); }

}  // namespace

void declare_topology(const Registry::Group& group, Broker& broker) {
  constexpr Flags flags = Flags::while_busy;
  group.add<cluster_slots>(
      {"CLUSTER SLOTS", "", "Lists the ranges of slots, each with its leader and the nodes that follow it.", flags},
      &broker);
  group.add<cluster_shards>({"CLUSTER SHARDS", "", "Lists the shards, with their slots and nodes.", flags}, &broker);
  group.add<cluster_nodes>({"CLUSTER NODES", "", "Describes each node in a line of text.", flags}, &broker);
  group.add<cluster_replicas>(
      {"CLUSTER REPLICAS", "node-id", "Gives the lines of CLUSTER NODES for a leader's followers.", flags}, &broker);
  group.add<cluster_replicas>({"CLUSTER SLAVES", "node-id", "The old name of CLUSTER REPLICAS.", flags}, &broker);
  group.add<cluster_info>({"CLUSTER INFO", "", "Counts the slots, by the health of their shards.", flags}, &broker);
  group.add<cluster_myid>({"CLUSTER MYID", "", "Gives this node's id, which follows from its address.", flags},
                          &broker);
  group.add<cluster_myshardid>({"CLUSTER MYSHARDID", "", "Gives the id of this node's shard.", flags}, &broker);
}

}  // namespace millrace::server
