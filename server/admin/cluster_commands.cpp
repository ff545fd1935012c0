// Redis Cluster's commands, but for those in cluster_topology.cpp.

#include "broker/keyspace/slot_walk.h"
#include "server/admin/commands.h"
#include "server/broker.h"

namespace millrace::server {
namespace {

HashSlot cluster_keyslot(Broker& broker, View key) {
  cluster_of(broker);
  return hash_slot_of(key);
}

bool is_slot(int64_t number) { return number >= 0 && std::cmp_less(number, slot_count); }

// Keys that are on their way in or out are not shown.
SlotWalk walk_through(const Keyspace& keyspace, int64_t slot) {
  return SlotWalk{SlotSet{}.set(slot, keyspace.is_served(0, static_cast<uint64_t>(slot) << (64 - slot_bits)))};
}

// Like DBSIZE, it looks at no key, and so counts those that have only just expired.
size_t cluster_countkeysinslot(Broker& broker, Call& call, int64_t slot) {
  cluster_of(broker);
  if (!is_slot(slot)) refuse("ERR Invalid slot");
  size_t count = 0;
  for (SlotWalk walk = walk_through(call.keyspace, slot); !walk.is_done();) {
    walk.step(call.keyspace.values(0), [&](const Value& /*value*/) { ++count; });
  }
  return count;
}

std::vector<View> cluster_getkeysinslot(Broker& broker, Call& call, int64_t slot, int64_t count) {
  cluster_of(broker);
  if (!is_slot(slot) || count < 0) refuse("ERR Invalid slot or number of keys");
  std::vector<View> names;
  for (SlotWalk walk = walk_through(call.keyspace, slot); !walk.is_done() && std::ssize(names) < count;) {
    walk.step(call.keyspace.values(0), [&](const Value& value) {
      if (std::ssize(names) < count && !call.keyspace.has_expired(value)) names.push_back(value.key());
    });
  }
  return names;
}

template <Literal Advice>
void refuse_with_advice(Broker& broker, std::optional<Words> /*ignored*/) {
  cluster_of(broker);
  refuse(Advice.view());
}

template <bool ReadsFromFollower>
Ok choose_reads(Broker& broker, Session& session) {
  cluster_of(broker);
  session.reads_from_follower = ReadsFromFollower;
  return {};
}

Ok asking(Broker& broker) {
  cluster_of(broker);
  return {};
}

void declare_refused_subcommands(const Registry::Group& group, Broker& broker) {
  for (const View name : {"CLUSTER ADDSLOTS", "CLUSTER ADDSLOTSRANGE", "CLUSTER DELSLOTS", "CLUSTER DELSLOTSRANGE",
                          "CLUSTER FLUSHSLOTS", "CLUSTER SETSLOT", "CLUSTER MIGRATION"}) {
    group.add<refuse_with_advice<"ERR the slot map is in etcd: use `millrace cluster rebalance`, `move` or `drain`">>(
        {name, "[arg ...]", "Is refused: `millrace cluster` gives out and moves slots.", Flags::admin}, &broker);
  }
  for (const View name : {"CLUSTER MEET", "CLUSTER FORGET", "CLUSTER REPLICATE", "CLUSTER RESET"}) {
    group.add<refuse_with_advice<"ERR nodes join through etcd, with --cluster and --group: see `millrace cluster`">>(
        {name, "[arg ...]", "Is refused: nodes find each other in etcd.", Flags::admin}, &broker);
  }
  group.add<refuse_with_advice<"ERR send FAILOVER [TO host port] to the shard's leader instead">>(
      {"CLUSTER FAILOVER", "[arg ...]", "Is refused: the shard's leader takes FAILOVER.", Flags::admin}, &broker);
}

}  // namespace

const cluster::ClusterRecords& cluster_of(Broker& broker) {
  const cluster::ClusterRecords* records = broker.node().cluster();
  if (records == nullptr) refuse("ERR This instance has cluster support disabled");
  return *records;
}

void declare_cluster(const Registry::Group& group, Broker& broker) {
  // Any user who may connect must be able to find the slots.
  const Registry::Group connection = group.in_categories("connection");
  connection.add_container("CLUSTER", "Answers as a node of Redis Cluster does.");
  declare_topology(connection, broker);
  connection.add<cluster_keyslot>({"CLUSTER KEYSLOT", "key", "Gives the slot of a key."}, &broker);
  const Registry::Group keys = group.in_categories("keyspace");
  keys.add<cluster_countkeysinslot>(
      {"CLUSTER COUNTKEYSINSLOT", "slot", "Counts this shard's keys in a slot, one by one.", Flags::readonly}, &broker);
  keys.add<cluster_getkeysinslot>(
      {"CLUSTER GETKEYSINSLOT", "slot count", "Gives some of this shard's keys in a slot.", Flags::readonly}, &broker);
  declare_refused_subcommands(group.in_categories(""), broker);

  connection.add<choose_reads<true>>(
      {"READONLY", "", "Has a follower answer this connection's reads, and not redirect them.", Flags::fast}, &broker);
  connection.add<choose_reads<false>>({"READWRITE", "", "Undoes READONLY.", Flags::fast}, &broker);
  connection.add<asking>({"ASKING", "", "Does nothing, since a slot moves whole and no node sends ASK.", Flags::fast},
                         &broker);
}

}  // namespace millrace::server
