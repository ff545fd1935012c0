#include "cluster/shards/plan.h"

#include <algorithm>

namespace millrace::cluster {
namespace {

struct Imbalance {
  std::map<Bytes, size_t> surplus;
  std::map<Bytes, size_t> need;
};

// The takers are filled to one level, as water would fill them. The few slots that are then left over go to those that
// have the most, where they need not move.
Imbalance imbalance_of(const SlotMap& map, const Sharing& sharing) {
  if (sharing.takers.empty()) return {};
  struct Share {
    Bytes group;
    size_t has;
    size_t keeps;  // Whatever the level is.
  };
  Imbalance imbalance;
  std::vector<Share> shares;
  size_t pool = 0;
  for (const Bytes& group : sharing.givers) {
    const size_t has = map.slots_of(group).count();
    pool += has;
    if (has > 0 && !sharing.takers.contains(group)) imbalance.surplus[group] = has;
  }
  for (const Bytes& group : sharing.takers) {
    const size_t has = map.slots_of(group).count();
    shares.push_back({group, has, sharing.givers.contains(group) ? 0 : has});
  }
  const auto cost_of = [&](size_t level) {
    size_t cost = 0;
    for (const Share& share : shares) cost += level - std::min(level, share.keeps);
    return cost;
  };
  size_t level = 0;
  for (size_t step = slot_count; step > 0; step /= 2) level += cost_of(level + step) <= pool ? step : 0;

  std::ranges::sort(shares, [](const Share& one, const Share& other) {
    return std::tie(other.has, one.group) < std::tie(one.has, other.group);
  });
  for (size_t left_over = pool - cost_of(level); const auto& [group, has, keeps] : shares) {
    size_t due = std::max(level, keeps);
    if (due == level && left_over > 0) ++due, --left_over;
    if (has > due) imbalance.surplus[group] = has - due;
    if (has < due) imbalance.need[group] = due - has;
  }
  return imbalance;
}

/// An end of one of a giver's ranges, from which slots can be taken without splitting it.
struct Edge {
  /// What lies beyond it, the best first. A taker that starts between two givers can grow both ways.
  enum class Beyond : uint8_t { taker, giver, other };

  Beyond beyond;
  int length;
  int slot;
  int inward;
  Bytes from;
  Bytes to;

  auto operator<=>(const Edge&) const = default;
};

std::vector<Edge> edges_of(const SlotMap& map, const Imbalance& imbalance) {
  using enum Edge::Beyond;
  std::vector<Edge> edges;
  for (const auto& [from, surplus] : imbalance.surplus) {
    for (const auto [first, last] : ranges_of(map.groups.at(from))) {
      for (const auto& [slot, inward] : {std::pair<int, int>{first, 1}, {last, -1}}) {
        const auto next = static_cast<HashSlot>(slot - inward);
        const Bytes neighbour{next < slot_count ? map.owner_of(next) : View{}};
        const bool is_taker = imbalance.need.contains(neighbour);
        const Edge::Beyond otherwise = imbalance.surplus.contains(neighbour) ? giver : other;
        edges.push_back({is_taker ? taker : otherwise, last - first + 1, slot, inward, from,
                         is_taker ? neighbour : imbalance.need.begin()->first});
      }
    }
  }
  std::ranges::sort(edges);
  return edges;
}

// Keys from before there was a map are scattered. Their groups get the gaps too, and moves then even things out.
void close_gaps(SlotMap& map) {
  const SlotSet assigned = map.assigned();
  for (const auto [first, last] : ranges_of(~assigned)) {
    SlotSet& slots = map.groups.at(Bytes{map.owner_of(first == 0 ? last + 1 : first - 1)});
    for (size_t slot = first; slot <= last; ++slot) slots.set(slot);
  }
}

}  // namespace

size_t count_slots_to_move(const SlotMap& map, const Sharing& sharing) {
  size_t count = 0;
  for (const auto& [group, surplus] : imbalance_of(map, sharing).surplus) count += surplus;
  return count;
}

std::optional<Move> next_move(const SlotMap& map, const Sharing& sharing, size_t most) {
  const Imbalance imbalance = imbalance_of(map, sharing);
  if (imbalance.surplus.empty()) return std::nullopt;
  const std::vector<Edge> all = edges_of(map, imbalance);
  Move move{.from = all.front().from, .to = all.front().to};
  std::vector<Edge> edges;  // The giver's, and first those that are best for this taker.
  for (const bool is_takers : {true, false}) {
    std::ranges::copy_if(all, std::back_inserter(edges),
                         [&](const Edge& edge) { return edge.from == move.from && (edge.to == move.to) == is_takers; });
  }
  size_t left = std::min({most, imbalance.surplus.at(move.from), imbalance.need.at(move.to)});
  for (const Edge& edge : edges) {
    for (int taken = 0; taken < edge.length && left > 0; ++taken) {
      const int slot = edge.slot + (taken * edge.inward);
      if (!move.slots[slot]) --left;
      move.slots.set(slot);
    }
  }
  return move;
}

Claims prefer(Claims claims, const std::vector<Bytes>& preferred) {
  for (const Bytes& winner : preferred) {
    const SlotSet won = claims[winner];
    for (auto& [group, slots] : claims) {
      if (group != winner) slots &= ~won;
    }
  }
  return claims;
}

std::optional<Conflict> find_conflict(const SlotMap& map, const Claims& claims) {
  for (auto one = claims.begin(); one != claims.end(); ++one) {
    for (auto other = std::next(one); other != claims.end(); ++other) {
      const SlotSet both = one->second & other->second & ~map.assigned();
      if (both.any()) return Conflict{one->first, other->first, both};
    }
  }
  return std::nullopt;
}

SlotMap with_all_assigned(SlotMap map, const Claims& claims, const std::set<Bytes>& takers) {
  const SlotSet free = ~map.assigned();
  for (const auto& [group, slots] : claims) {
    if ((slots & free).any()) map.groups[group] |= slots & free;
  }
  if (free.all() && map.assigned().any()) close_gaps(map);

  const Bytes nobody = "/";  // No group can have this name.
  const SlotSet unclaimed = ~map.assigned();
  map.groups[nobody] = unclaimed;
  while (const auto move = next_move(map, {{nobody}, takers}, slot_count)) {
    map.groups[nobody] &= ~move->slots;
    map.groups[move->to] |= move->slots;
  }
  map.groups.erase(nobody);
  ++map.version;
  return map;
}

}  // namespace millrace::cluster
