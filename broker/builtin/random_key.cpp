#include "broker/builtin/commands.h"
#include "broker/engine/engine.h"

namespace millrace::builtin {
namespace {

constexpr int bits_below_slot = 64 - slot_bits;
constexpr uint64_t span_of_slot = UINT64_MAX >> slot_bits;

/// Among the hashes that share all but the bits of `span` with a random one. They should be evenly spread.
std::optional<View> draw_near(Call& call, uint64_t hash, uint64_t span) {
  const NodeTable<Value>& values = call.keyspace.values(call.db);
  const auto next = [&](uint64_t from) {
    const uint64_t following = values.next_range(from);
    return (following | span) == (hash | span) && following > from ? following : hash & ~span;
  };
  // A random hash lies inside a bucket. Starting at the next one gives each key in that the same chance.
  const uint64_t start = next(hash);
  std::optional<View> chosen;
  uint64_t seen = 0;
  uint64_t from = start;
  do {
    values.for_each_between(from, hash | span, [&](uint64_t /*hash*/, const Value& value) {
      if (!call.keyspace.has_expired(value) && call.engine.random().below(++seen) == 0) chosen = value.key();
    });
    from = next(from);
  } while (!chosen && from != start);
  return chosen;
}

// It takes one step for a slot that fills many buckets.
std::vector<uint64_t> slots_with_keys(const NodeTable<Value>& values) {
  SlotSet seen;
  std::vector<uint64_t> slots;
  uint64_t from = 0;
  do {
    values.for_each_between(from, UINT64_MAX, [&](uint64_t hash, const Value& /*value*/) {
      if (!seen[hash >> bits_below_slot]) slots.push_back(hash & ~span_of_slot);
      seen.set(hash >> bits_below_slot);
    });
    from = values.next_range(seen[from >> bits_below_slot] ? from | span_of_slot : from);
  } while (from != 0);
  return slots;
}

// In a cluster hashes are evenly spread only within a slot, so each slot that has keys gets the same chance.
std::optional<View> draw_by_slot(Call& call) {
  constexpr int guesses = 100;
  Random& random = call.engine.random();
  const auto draw_in = [&](uint64_t hash) {
    return call.keyspace.is_served(call.db, hash) ? draw_near(call, hash, span_of_slot) : std::nullopt;
  };
  for (int i = 0; i < guesses; ++i) {
    if (const auto key = draw_in(random())) return key;
  }
  std::vector<uint64_t> slots = slots_with_keys(call.keyspace.values(call.db));
  std::ranges::shuffle(slots, random);
  for (const uint64_t first_hash : slots) {
    if (const auto key = draw_in(first_hash | (random() & span_of_slot))) return key;
  }
  return std::nullopt;
}

}  // namespace

std::optional<View> random_key(Call& call) {
  return keys_have_slots ? draw_by_slot(call) : draw_near(call, call.engine.random()(), UINT64_MAX);
}

}  // namespace millrace::builtin
