#pragma once

#include <bitset>

#include "broker/base/bytes.h"

// The slots of Redis Cluster, over which a cluster spreads its keys.
namespace millrace {

using HashSlot = uint16_t;
constexpr int slot_bits = 14;
constexpr size_t slot_count = size_t{1} << slot_bits;
using SlotSet = std::bitset<slot_count>;

/// What lies between the first { and the next }. If that is not empty, it alone decides the key's slot.
View hash_tag_of(View key);
HashSlot hash_slot_of(View key);

}  // namespace millrace
