#pragma once

#include "cluster/shards/slot_map.h"
#include "tests/world/client.h"
#include "tests/world/machine.h"

namespace millrace::test::sim {

/// Any number of machines, in any number of groups. With MILLRACE_TRACE set in the environment, they print their logs.
class World : public Timeline {
 public:
  explicit World(uint64_t seed = 1);
  World(const World&) = delete;
  ~World();

  /// It is not started. `group` is empty for a lone broker.
  Machine& add_machine(View address, View group = {});
  Client connect(const Machine& machine) { return {*this, network, machine.address()}; }
  /// From all other machines and from etcd, but not from clients.
  void isolate(const Machine& machine);

  cluster::GroupRecords records_of(View group) const;
  /// The same as its `state`, but cheap.
  const std::optional<cluster::GroupState>& state_of(View group);
  /// The machine that etcd names, if it says itself that it leads that epoch and has committed all that it has.
  Machine* leader_of(View group);
  /// Whether the group has such a leader, and all its machines that are up are in sync and have the same log.
  bool is_settled(View group);
  /// As `millrace group force` does.
  void force(const Machine& machine);
  cluster::ClusterRecords records_of_cluster(View name) const;
  /// As `millrace cluster rebalance` does.
  void write_map(View cluster, const cluster::SlotMap& map);
  /// What each machine is doing, on a line of its own.
  Bytes describe() const;
  /// All that a client can read of the machine's data.
  Bytes dump(const Machine& machine);

  Network network{*this};
  Etcd etcd{*this, network};
  std::list<Machine> machines;

 private:
  std::map<Bytes, std::optional<cluster::GroupState>> states_;  // By their text.
};

cluster::MemberId member_id_of(const Machine& machine);

}  // namespace millrace::test::sim
