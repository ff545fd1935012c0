#include "tests/world/world.h"

#include <spdlog/spdlog.h>

#include "tests/support/dump.h"

namespace millrace::test::sim {

using cluster::ClusterRecords;
using cluster::GroupRecords;

World::World(uint64_t seed) : Timeline{seed} {
  spdlog::set_level(std::getenv("MILLRACE_TRACE") ? spdlog::level::info : spdlog::level::off);
}

World::~World() { spdlog::set_level(spdlog::level::err); }

Machine& World::add_machine(View address, View group) {
  Machine& machine = machines.emplace_back(*this, network, etcd, address);
  machine.settings.group = group;
  return machine;
}

void World::isolate(const Machine& machine) {
  network.partition(machine.address(), Etcd::address);
  for (const Machine& other : machines) network.partition(machine.address(), other.address());
}

GroupRecords World::records_of(View group) const {
  return GroupRecords::read(etcd.read(GroupRecords::prefix_of(group)));
}

const std::optional<cluster::GroupState>& World::state_of(View group) {
  const cluster::Entries found = etcd.read(GroupRecords::prefix_of(group).append(GroupRecords::state_key));
  const auto [state, is_new] = states_.try_emplace(found.empty() ? "" : found.begin()->second.value);
  if (is_new) state->second = records_of(group).state;
  return state->second;
}

Machine* World::leader_of(View group) {
  const auto leader = std::ranges::find_if(machines, [&](const Machine& machine) {
    const cluster::Status status = machine.status();
    if (status.group != group || status.phase != cluster::Phase::leading || status.committed < status.position)
      return false;
    const auto& state = state_of(group);
    return state && state->leader == member_id_of(machine) && state->epoch == status.epoch;
  });
  return leader == machines.end() ? nullptr : &*leader;
}

bool World::is_settled(View group) {
  const Machine* leader = leader_of(group);
  if (leader == nullptr) return false;
  const cluster::Status led = leader->status();
  return std::ranges::all_of(machines, [&](const Machine& machine) {
    if (machine.settings.group != group || !machine.is_up() || &machine == leader) return true;
    const cluster::Status status = machine.status();
    const auto peer = std::ranges::find(led.peers, machine.address(), &cluster::PeerStatus::address);
    return status.phase == cluster::Phase::following && status.is_in_sync && status.committed == led.position &&
           peer != led.peers.end() && peer->is_in_sync;
  });
}

void World::force(const Machine& machine) {
  const GroupRecords records = records_of(machine.settings.group);
  etcd.apply(GroupRecords::prefix_of(machine.settings.group),
             records.swap_state(records.forced_on(member_id_of(machine))));
}

ClusterRecords World::records_of_cluster(View name) const {
  return ClusterRecords::read(etcd.read(ClusterRecords::prefix), Bytes{name});
}

void World::write_map(View cluster, const cluster::SlotMap& map) {
  etcd.apply(ClusterRecords::prefix, records_of_cluster(cluster).swap_map(map));
}

Bytes World::describe() const {
  Bytes lines;
  for (const Machine& machine : machines) {
    const cluster::Status status = machine.status();
    lines += machine.is_up() ? fmt::format("\n{} is {} in epoch {}, at batch {}. {}", machine.address(),
                                           name_of(status.phase), status.epoch, status.position, status.trouble)
                             : fmt::format("\n{} is down. {}", machine.address(), machine.last_words);
  }
  return lines;
}

Bytes World::dump(const Machine& machine) {
  Client reader = connect(machine);
  if (!machine.settings.cluster.empty()) reader.run("READONLY");
  return dump_data([&](std::initializer_list<View> words) { return reader.ask(words); });
}

cluster::MemberId member_id_of(const Machine& machine) {
  return cluster::member_id(machine.address(), machine.status().folder_id);
}

}  // namespace millrace::test::sim
