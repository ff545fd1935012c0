#pragma once

#include "cluster/shards/slot_map.h"

// Which group should get which slots. Nothing here looks at anything but its arguments.
namespace millrace::cluster {

/// The givers' slots are shared among the takers, so that those end up as even as can be. A group may be both.
struct Sharing {
  std::set<Bytes> givers;
  std::set<Bytes> takers;
};

/// The fewest that must change their owner.
size_t count_slots_to_move(const SlotMap& map, const Sharing& sharing);
/// At most `most` of those, chosen to keep the ranges few. The move has no id yet. Nothing once all is even.
std::optional<Move> next_move(const SlotMap& map, const Sharing& sharing, size_t most);

/// The slots in which each group says that it has keys.
using Claims = std::map<Bytes, SlotSet>;

/// Two groups have keys in the same free slots.
struct Conflict {
  Bytes one;
  Bytes other;
  SlotSet slots;
};

/// Takes from each group's claims those of any that comes before it in `preferred`, or is there while it is not.
Claims prefer(Claims claims, const std::vector<Bytes>& preferred);
std::optional<Conflict> find_conflict(const SlotMap& map, const Claims& claims);
/// The next version, in which each free slot has an owner: the group that claims it, or else a taker. There must be a
/// taker, and no conflict.
SlotMap with_all_assigned(SlotMap map, const Claims& claims, const std::set<Bytes>& takers);

}  // namespace millrace::cluster
