#pragma once

#include <array>

#include "persistence/rdb/format.h"

namespace millrace::rdb {

/// What a file can hold if a given server, and those after it, are to load it.
struct Dialect {
  View server;
  uint16_t version;
  ValueKind stream;
  ValueKind hash_with_expiry = ValueKind::hash;

  bool has_libraries() const { return version >= 10; }
  bool has_field_expiry() const { return hash_with_expiry != ValueKind::hash; }
};

inline constexpr std::array dialects{
    Dialect{"redis-6", 9, ValueKind::stream},
    Dialect{"redis-7.0", 10, ValueKind::stream_with_counters},
    Dialect{"redis-7.2", 11, ValueKind::stream_with_active_times},
    Dialect{"redis-7.4", 12, ValueKind::stream_with_active_times, ValueKind::hash_with_expiry},
    Dialect{"redis-8.6", 13, ValueKind::stream_with_producers, ValueKind::hash_with_expiry},
    Dialect{"redis-8.8", newest_redis_version, ValueKind::stream_with_released, ValueKind::hash_with_expiry},
    Dialect{"valkey-7", 11, ValueKind::stream_with_active_times},
    Dialect{"valkey-9", valkey_version, ValueKind::stream_with_active_times, ValueKind::valkey_hash_with_expiry},
};

/// Every Redis from 7.0 loads it, and every Valkey.
inline constexpr const Dialect& common_dialect = dialects[1];

}  // namespace millrace::rdb
