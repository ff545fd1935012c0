#pragma once

#include <cstdint>

namespace millrace {

enum class EvictionPolicy : uint8_t {
  noeviction,
  allkeys_lru,
  allkeys_lfu,
  allkeys_random,
  volatile_lru,
  volatile_lfu,
  volatile_random,
  volatile_ttl,
};

}  // namespace millrace
