// What the dashboard says of the cluster that this node is in.

#include "server/admin/topology.h"
#include "server/web/api/routes.h"

namespace millrace::web {
namespace {

Json describe_slots(const SlotSet& slots) {
  Json ranges = Json::array();
  for (const auto [first, last] : cluster::ranges_of(slots)) ranges.push_back({first, last});
  return {{"count", slots.count()}, {"ranges", std::move(ranges)}};
}

Json describe_shard_node(const cluster::PeerStatus& node) {
  return {{"address", bytes_json(node.address)},
          {"is_in_sync", node.is_in_sync},
          {"phase", node.phase ? Json(name_of(*node.phase)) : Json()}};
}

Json describe_shard(const server::ShardView& shard) {
  constexpr std::array<View, 3> healths{"up", "unheard", "down"};
  Json followers = Json::array();
  for (const cluster::PeerStatus& follower : shard.followers) followers.push_back(describe_shard_node(follower));
  return {
      {"group", bytes_json(shard.name)},      {"is_own", shard.is_own},
      {"is_drained", shard.is_drained},       {"health", healths.at(static_cast<size_t>(shard.health()))},
      {"slots", describe_slots(shard.slots)}, {"leader", shard.leader ? describe_shard_node(*shard.leader) : Json()},
      {"followers", std::move(followers)}};
}

Json describe_move(const cluster::Move& move, const cluster::Status& node) {
  return {{"from", bytes_json(move.from)},
          {"to", bytes_json(move.to)},
          {"slots", describe_slots(move.slots)},
          {"bytes", move.from == node.group && leads(node.phase) ? Json(node.bytes_moved) : Json()}};
}

}  // namespace

Json list_shards(const Exchange& exchange) {
  return exchange.read([](const Visit& visit) {
    visit.require({"INFO"});
    const cluster::ClusterRecords* records = visit.broker().node().cluster();
    if (records == nullptr) return Json{{"cluster", nullptr}};
    const cluster::Status node = visit.broker().node().status();
    const std::optional<cluster::SlotMap>& map = records->map;
    Json rows = Json::array();
    for (const server::ShardView& shard : server::shards_of(*records, node)) rows.push_back(describe_shard(shard));
    return Json{{"cluster", bytes_json(records->name)},
                {"reaches_etcd", node.reaches_etcd},
                {"move", map && map->move ? describe_move(*map->move, node) : Json()},
                {"failure", bytes_json(map ? map->failure : Bytes{})},
                {"rows", std::move(rows)}};
  });
}

}  // namespace millrace::web
