#include "tests/simulation/shuffler.h"

#include <fmt/core.h>

#include "cluster/shards/effects.h"
#include "cluster/shards/slot_image.h"
#include "server/broker.h"

namespace millrace::test {
namespace {

HashSlot slot_of(const Ledger& ledger) { return hash_slot_of(ledger.key({})); }

bool covers(const cluster::Passage& passage, HashSlot slot) {
  return cluster::parse_slots(passage.slots).value()[slot];
}

// Empty if all is well.
View fault_in_slot(const Keyspace& keyspace, const Ledger& ledger, bool is_owner) {
  const auto& [leaving, arriving] = cluster::passages_in(keyspace);
  const HashSlot slot = slot_of(ledger);
  if (is_owner) {
    const bool lacks_log = ledger.has_log() && keyspace.find({0, ledger.key("log")}) == nullptr;
    return lacks_log || (covers(arriving, slot) && !arriving.is_whole) ? "owns it, and does not have it whole" : "";
  }
  const bool is_stray =
      cluster::slots_in_use(keyspace, SlotSet{}.set(slot)).any() && !covers(leaving, slot) && !covers(arriving, slot);
  return is_stray ? "has keys of it, which it neither owns nor knows to be moving" : "";
}

}  // namespace

Shuffler::Shuffler(sim::World& world, const std::list<Ledger>& ledgers, Tally& tally)
    : world_{world}, ledgers_{ledgers}, tally_{tally} {
  for (const sim::Machine& machine : world.machines) map_.groups[machine.settings.group];
  map_.groups.begin()->second.set();
  world.write_map(cluster_name, map_);
}

const cluster::SlotMap& Shuffler::map() {
  using cluster::ClusterRecords;
  const Bytes key = Bytes{ClusterRecords::prefix} + ClusterRecords::map_key(cluster_name);
  const int64_t revision = world_.etcd.read(key).begin()->second.revision;
  if (std::exchange(revision_, revision) == revision) return map_;
  const bool was_moving = map_.move.has_value();
  map_ = world_.records_of_cluster(cluster_name).map.value();
  checked_.clear();
  if (!was_moving || map_.move) return map_;
  ++tally_[map_.failure.empty() ? "moves done" : "moves rolled back"];
  if (!map_.failure.empty()) ++tally_["rollback: " + map_.failure.substr(0, map_.failure.find(':'))];
  return map_;
}

Bytes Shuffler::owner_of(const Ledger& ledger) { return Bytes{map().owner_of(slot_of(ledger))}; }

bool Shuffler::begin_move() {
  if (map().move) return false;
  const auto any_of = [&](const auto& all) -> const auto& {
    return *std::next(all.begin(), static_cast<ptrdiff_t>(world_.random.below(all.size())));
  };
  const Ledger& chosen = any_of(ledgers_);
  const Bytes from = owner_of(chosen);
  Bytes to = from;
  while (to == from) to = any_of(map_.groups).first;
  SlotSet slots;
  for (const Ledger& ledger : ledgers_) {
    if (&ledger == &chosen || (owner_of(ledger) == from && world_.random.below(2) == 0)) slots.set(slot_of(ledger));
  }
  world_.write_map(cluster_name, map_.with_move(from, to, slots));
  return map().move.has_value();
}

bool Shuffler::is_at_rest() {
  bool is_clean = !map().move;
  for (sim::Machine& machine : world_.machines) {
    if (!is_clean || !machine.is_up() || machine.is_in_turn()) return false;
    machine.with_broker(
        [&](server::Broker& broker) { is_clean = cluster::passages_in(broker.engine().keyspace()).vanishes(); });
  }
  return is_clean;
}

void Shuffler::check_slots(sim::Machine& machine) {
  for (const Ledger& ledger : ledgers_) {
    const bool is_owner = owner_of(ledger) == machine.settings.group;
    View fault;
    machine.with_broker(
        [&](server::Broker& broker) { fault = fault_in_slot(broker.engine().keyspace(), ledger, is_owner); });
    if (!fault.empty())
      throw SimulationFailure{fmt::format("slot {}: {} {}", slot_of(ledger), machine.address(), fault)};
  }
}

void Shuffler::check_member(sim::Machine& machine) {
  map();
  if (!machine.is_in_turn() && checked_.insert(&machine).second) check_slots(machine);
}

}  // namespace millrace::test
