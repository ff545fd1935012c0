// The subcommands that only edit the records.

#include "server/group/output.h"
#include "server/shards/moves.h"
#include "server/shards/orders.h"

namespace millrace::shards {
namespace {

SlotMap without_group(SlotMap map, const Bytes& group, bool may_lose_keys) {
  if (map.move && (map.move->from == group || map.move->to == group)) {
    throw std::runtime_error{group + " is part of a move; `millrace cluster cancel` rolls that back"};
  }
  if (const size_t count = map.slots_of(group).count(); count > 0 && !may_lose_keys) {
    throw std::runtime_error{fmt::format(
        "{} has {} slots. Start it and drain it; or, if its data is gone for good, add --lose-keys", group, count)};
  }
  map.groups.erase(group);
  map.drained.erase(group);
  ++map.version;
  return map;
}

}  // namespace

void undrain(Directory& directory, const Bytes& group) {
  directory.edit_map([&](const ClusterRecords& records, SlotMap& map) {
    group_in(records, group);
    map.drained.erase(group);
  });
  group::say("{} may have slots; `millrace cluster rebalance` gives it its share", group);
}

// It is safe at any step, since the source changes the owner only by a swap from the same revision.
void cancel_move(Directory& directory) {
  std::optional<cluster::Move> move;
  directory.edit_map([&](const ClusterRecords& /*records*/, SlotMap& map) {
    move = map.move;
    if (move) map = map.with_move_undone(Bytes{cancelled});
  });
  if (!move) return group::say("No move is under way");
  group::say("The move to {} is rolled back: slots {} stay with {}", move->to, abridge(move->slots), move->from);
}

void forget(Directory& directory, const Bytes& group, bool may_lose_keys) {
  ClusterRecords records = directory.read();
  group_in(records, group);
  const bool frees_slots = records.map && records.map->slots_of(group).any();
  for (; records.groups.contains(group); records = directory.read()) {
    const cluster::GroupRecords& keys = records.groups.at(group);
    if (!keys.nodes.empty()) {
      throw std::runtime_error{fmt::format("{} still has a node up, at {}; drain it and stop its nodes first", group,
                                           cluster::address_of(keys.nodes.begin()->first))};
    }
    if (!records.map && !may_lose_keys) {
      throw std::runtime_error{fmt::format(
          "with no map, there is no telling what keys {} has; add --lose-keys to go on without them", group)};
    }
    cluster::Change change;
    if (records.map) change = records.swap_map(without_group(*records.map, group, may_lose_keys));
    // The rest of its state stays, so that its nodes can start again as a group by itself.
    if (auto state = keys.state; state && state->cluster == records.name) {
      state->cluster.clear();
      const Bytes key = cluster::scope_of(group) + Bytes{cluster::GroupRecords::state_key};
      change.expected[key] = keys.state_revision;
      change.writes[key] = state->encode();
    }
    directory.write(change);
  }
  group::say("{} is no longer part of the cluster{}", group,
             frees_slots ? "; `millrace cluster rebalance` gives out its slots, empty" : "");
}

}  // namespace millrace::shards
