#pragma once

#include "broker/keyspace/keyspace.h"

namespace millrace::limits {

/// What QLIMIT sets on the name of a key.
struct Limit {
  size_t max_depth = SIZE_MAX;
  size_t max_bytes = SIZE_MAX;
  Millis wait = 0;
  bool strict = false;
  bool delete_acknowledged = false;

  bool operator==(const Limit&) const = default;
  void serialize(auto& archive) { archive(max_depth, max_bytes, wait, strict, delete_acknowledged); }
};

/// It is kept under the key's name in the `shadow_database`.
struct StoredLimit {
  static constexpr uint8_t type_id = 9;
  static constexpr View type_name = "limit";
  static constexpr EventClass event_class = EventClass::generic;

  Limit limit;
  // These count writes, and are volatile.
  mutable size_t refusals = 0;
  mutable size_t overshoot = 0;

  static bool vanishes() { return false; }
  void save(Writer& writer) const { writer(limit); }
  void load(Reader& reader) { reader(limit); }
};

/// Null if the name has none.
inline const StoredLimit* stored_limit_of(const Keyspace& keyspace, int db, View key) {
  if (keyspace.size(shadow_database(db)) == 0) [[likely]]
    return nullptr;
  const Value* stored = keyspace.find({shadow_database(db), key});
  return stored ? &content_of<StoredLimit>(*stored) : nullptr;
}

inline const Limit* limit_of(const Keyspace& keyspace, int db, View key) {
  const StoredLimit* stored = stored_limit_of(keyspace, db, key);
  return stored ? &stored->limit : nullptr;
}

}  // namespace millrace::limits
