// What the dashboard says of this node's role, and of the other nodes.

#include "server/admin/standing.h"
#include "server/web/api/routes.h"
#include "server/web/figures.h"
#include "server/web/health.h"

namespace millrace::web {
namespace {

// Sentences are not cut as names are, but may still hold any bytes.
Json sentence_json(View text) { return text.empty() ? Json() : bytes_json(text, SIZE_MAX); }

Json describe_node(const cluster::PeerStatus& row, bool is_self, const cluster::Status& node) {
  Json json{{"address", bytes_json(row.address)},
            {"is_self", is_self},
            {"is_member", row.is_member},
            {"is_in_sync", row.is_in_sync},
            {"phase", row.phase ? Json(name_of(*row.phase)) : Json()}};
  if (is_self || row.is_linked) json["position"] = row.position;
  if (row.is_linked) {
    json["lag_batches"] = server::batches_between(row.position, node.position);
    json["lag_seconds"] = in_seconds(row.lag);
  } else if (node.phase == cluster::Phase::following) {
    if (is_self) json["lag_batches"] = server::batches_between(node.position, node.leader_position);
    if (row.address == node.leader) json["position"] = std::max(node.leader_position, node.position);
  }
  return json;
}

Json describe_nodes(const cluster::Status& node) {
  std::vector<cluster::PeerStatus> others = node.peers;
  if (node.group.empty() && server::has_leader(node))
    others.push_back({node.leader, false, false, cluster::Phase::leading});
  Json rows = Json::array({describe_node(server::as_peer(node), true, node)});
  for (const cluster::PeerStatus& other : others) rows.push_back(describe_node(other, false, node));
  return rows;
}

}  // namespace

// Any user gets this much, as any client could learn it with ROLE.
Json show_role(const Exchange& exchange) {
  return exchange.read([](const Visit& visit) {
    cluster::Status node = visit.broker().node().status();
    if (!may_run(visit.engine(), visit.user(), "info")) node.trouble.clear();
    return Json{{"is_alone", server::is_alone(node)},
                {"is_in_cluster", visit.engine().is_in_cluster()},
                {"phase", name_of(node.phase)},
                {"trouble", sentence_json(explain_trouble(visit.broker(), node))},
                {"refusal", sentence_json(explain_refusal(node))}};
  });
}

Json list_nodes(const Exchange& exchange) {
  return exchange.read([](const Visit& visit) {
    visit.require({"INFO"});
    const cluster::Status node = visit.broker().node().status();
    return Json{{"now", visit.engine().now()},
                {"is_alone", server::is_alone(node)},
                {"group", bytes_json(node.group)},
                {"leader", bytes_json(node.leader)},
                {"epoch", node.epoch},
                {"leader_changes", node.leader_changes},
                {"reaches_etcd", node.reaches_etcd},
                {"committed", node.committed},
                {"silence_seconds", leads(node.phase) ? Json() : Json(in_seconds(node.silence))},
                {"snapshots_taken", node.snapshots_taken},
                {"snapshots_sent", node.snapshots_sent},
                {"rows", describe_nodes(node)}};
  });
}

}  // namespace millrace::web
