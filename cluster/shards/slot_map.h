#pragma once

#include <set>

#include "broker/base/hash_slot.h"
#include "cluster/group/records.h"

// What a cluster keeps in etcd besides its groups' own keys: one key, as JSON.
namespace millrace::cluster {

/// Both ends are in it.
struct SlotRange {
  HashSlot first;
  HashSlot last;
};

std::vector<SlotRange> ranges_of(const SlotSet& slots);
/// As in "0-99,200".
Bytes spell_slots(const SlotSet& slots);
std::optional<SlotSet> parse_slots(View text);

/// The claims of a node that has not looked through its keys. A new leader is seen to lead a moment before it has.
constexpr View unsurveyed = "?";

/// Anyone may add one to a map that has none. The source's leader carries it out, and ends it in one way or the other.
struct Move {
  uint64_t id = 0;  // The version of the map that first had it.
  Bytes from;
  Bytes to;
  SlotSet slots;  // Some of the source's.
};

struct SlotMap {
  uint64_t token = 0;    // Random, so that a map that is made again is not taken for the one that was lost.
  uint64_t version = 0;  // One more with each change.
  std::map<Bytes, SlotSet> groups;
  /// Those that are to have no slots.
  std::set<Bytes> drained;
  std::optional<Move> move;
  /// Why the last move was rolled back. Empty if it was not.
  Bytes failure;

  /// Empty for a slot that is free.
  View owner_of(HashSlot slot) const;
  SlotSet slots_of(const Bytes& group) const;
  SlotSet assigned() const;

  /// These give the next version.
  SlotMap with_move(Bytes from, Bytes to, const SlotSet& slots) const;
  SlotMap with_move_done() const;
  SlotMap with_move_undone(Bytes reason) const;

  Bytes encode() const;
};

/// All of a cluster's keys.
struct ClusterRecords {
  /// A group keeps its keys where they were when it becomes a shard, so all lie under this.
  static constexpr View prefix = "/millrace/";
  static Bytes map_key(View cluster);
  static ClusterRecords read(const Entries& entries, Bytes cluster);

  Bytes name;
  std::optional<SlotMap> map;  // One that cannot be read counts as missing, but keeps its revision.
  int64_t map_revision = 0;
  /// Those that are in the map, or whose state or one of whose nodes names the cluster.
  std::map<Bytes, GroupRecords> groups;

  /// The address of the last node to have claimed an epoch there. Empty if none has.
  Bytes leader_of(const Bytes& group) const;
  /// Replaces the map, unless it has changed since it was read.
  Change swap_map(const SlotMap& next) const;
};

/// Where a group's keys lie among those under ClusterRecords::prefix, and those keys as the group knows them.
Bytes scope_of(View group);
Entries entries_in(const Entries& all, View scope);

}  // namespace millrace::cluster
