// Every node of a group answers as a Redis Sentinel that watches that group, so that clients can find the leader.

#include <fmt/format.h>

#include "broker/engine/transaction.h"
#include "server/admin/commands.h"
#include "server/admin/standing.h"
#include "server/broker.h"

namespace millrace::server {
namespace {

using cluster::PeerStatus;
using cluster::Phase;

/// Sentinel gives even numbers as text.
struct Instance {
  std::vector<std::pair<View, Bytes>> fields;

  void add(View name, const auto& value) { fields.emplace_back(name, fmt::to_string(value)); }
  void send(Reply& reply) const {
    reply.map(fields.size());
    for (const auto& [name, value] : fields) {
      reply.bulk(name);
      reply.bulk(value);
    }
  }
};

Instance instance_at(View address, View name, View flags) {
  const auto [host, port] = split_address(address);
  Instance instance;
  instance.add("name", name);
  instance.add("ip", host);
  instance.add("port", port);
  instance.add("runid", node_id(address));
  instance.add("flags", flags);
  return instance;
}

std::vector<PeerStatus> members_but(const cluster::Status& status, View address) {
  std::vector<PeerStatus> members = members_of(status);
  std::erase_if(members, [&](const PeerStatus& member) { return member.address == address; });
  return members;
}

bool knows_leader(const cluster::Status& status) { return !status.group.empty() && !status.leader.empty(); }

cluster::Status status_of_group(Broker& broker, View name) {
  cluster::Status status = broker.node().status();
  if (status.group.empty() || status.group != name) refuse("ERR No such master with that name");
  return status;
}

Instance leader_instance(const cluster::Status& status) {
  Instance leader = instance_at(status.leader, status.group, "master");
  leader.add("role-reported", "master");
  leader.add("config-epoch", status.epoch);
  leader.add("num-slaves", members_but(status, status.leader).size());
  leader.add("num-other-sentinels", members_but(status, status.address).size());
  leader.add("quorum", 2);  // The nodes that a commit takes.
  return leader;
}

// A node that cannot tell answers the next three in ways that send a client on to another.
void sentinel_address(Broker& broker, Reply& reply, View name) {
  const cluster::Status status = broker.node().status();
  if (!knows_leader(status) || status.group != name) return reply.null_array();
  const auto [host, port] = split_address(status.leader);
  reply.tuple(host, std::to_string(port));
}

Instance sentinel_master(Broker& broker, View name) {
  const cluster::Status status = status_of_group(broker, name);
  if (!knows_leader(status)) refuse("IDONTKNOW this node knows of no leader");
  return leader_instance(status);
}

std::vector<Instance> sentinel_masters(Broker& broker) {
  const cluster::Status status = broker.node().status();
  if (!knows_leader(status)) return {};
  return {leader_instance(status)};
}

// Clients read from those that are not marked as down.
View replica_flags(std::optional<Phase> phase) {
  if (!phase) return "s_down,slave,disconnected";
  return phase == Phase::following || phase == Phase::seeking ? "slave" : "s_down,slave";
}

std::vector<Instance> sentinel_replicas(Broker& broker, View name) {
  const cluster::Status status = status_of_group(broker, name);
  const auto [host, port] = split_address(status.leader);
  std::vector<Instance> replicas;
  for (const PeerStatus& member : members_but(status, status.leader)) {
    Instance& replica = replicas.emplace_back(instance_at(member.address, member.address, replica_flags(member.phase)));
    replica.add("role-reported", "slave");
    replica.add("master-link-status", member.phase == Phase::following ? "ok" : "err");
    replica.add("master-host", host);
    replica.add("master-port", port);
    replica.add("slave-priority", member.is_in_sync ? 100 : 0);  // Zero is for one that cannot be promoted.
    replica.add("slave-repl-offset", member.position);
  }
  return replicas;
}

std::vector<Instance> sentinel_sentinels(Broker& broker, View name) {
  const cluster::Status status = status_of_group(broker, name);
  std::vector<Instance> others;
  for (const PeerStatus& member : members_but(status, status.address)) {
    others.push_back(instance_at(member.address, node_id(member.address),
                                 member.phase ? "sentinel" : "s_down,sentinel,disconnected"));
  }
  return others;
}

void sentinel_ckquorum(Broker& broker, Reply& reply, View name) {
  const cluster::Status status = status_of_group(broker, name);
  const auto is_up = [](const PeerStatus& member) { return member.phase.has_value(); };
  const auto may_succeed = [&](const PeerStatus& member) { return is_up(member) && member.is_in_sync; };
  const Bytes usable = fmt::format("{} usable Sentinels.", std::ranges::count_if(members_of(status), is_up));
  if (!status.reaches_etcd) refuse(fmt::format("NOQUORUM {} etcd cannot be reached", usable));
  if (std::ranges::none_of(members_but(status, status.leader), may_succeed)) {
    refuse(fmt::format("NOQUORUM {} No follower is in sync", usable));
  }
  reply.status(fmt::format("OK {} Quorum and failover authorization can be reached", usable));
}

Bytes sentinel_myid(Broker& broker) { return node_id(broker.node().status().address); }

Ok sentinel_failover(Broker& broker, Session& session, View name) {
  refuse_in_transaction(session);
  const cluster::Status status = status_of_group(broker, name);
  if (!leads(status.phase)) {
    refuse(fmt::format("ERR only the leader can hand over, and {}",
                       knows_leader(status) ? "that is " + status.leader : "this node knows of none"));
  }
  broker.node().hand_over({});
  return {};
}

}  // namespace

void declare_sentinel(const Registry::Group& group, Broker& broker) {
  // Any user who may connect must be able to find the leader, and at any time: some clients give up at an error.
  const Registry::Group discovery = group.in_categories("connection");
  constexpr Flags flags = Flags::fast | Flags::no_script | Flags::while_busy;
  discovery.add_container("SENTINEL", "Answers as Redis Sentinel does, with the group's name for the master's.");
  discovery.add<sentinel_address>({"SENTINEL GET-MASTER-ADDR-BY-NAME", "group",
                                   "Gives the leader's host and port, or null if this node cannot tell.", flags},
                                  &broker);
  discovery.add<sentinel_master>({"SENTINEL MASTER", "group", "Describes the leader.", flags}, &broker);
  discovery.add<sentinel_masters>(
      {"SENTINEL MASTERS", "", "Lists the leader, or nothing if this node cannot tell.", flags}, &broker);
  discovery.add<sentinel_replicas>({"SENTINEL REPLICAS", "group", "Lists the group's followers.", flags}, &broker);
  discovery.add<sentinel_replicas>({"SENTINEL SLAVES", "group", "The old name of SENTINEL REPLICAS.", flags}, &broker);
  discovery.add<sentinel_sentinels>({"SENTINEL SENTINELS", "group", "Lists the group's other nodes.", flags}, &broker);
  discovery.add<sentinel_ckquorum>(
      {"SENTINEL CKQUORUM", "group", "Checks that etcd can be reached, and that a follower could take over.", flags},
      &broker);
  discovery.add<sentinel_myid>({"SENTINEL MYID", "", "Gives the id under which the others list this node.", flags},
                               &broker);
  group.in_categories("").add<sentinel_failover>(
      {"SENTINEL FAILOVER", "group", "The same as FAILOVER. Only the leader takes it.",
       Flags::admin | Flags::no_script | Flags::unqueued},
      &broker);
}

}  // namespace millrace::server
