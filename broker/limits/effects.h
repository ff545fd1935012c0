#pragma once

#include "broker/limits/limit.h"

// These are emitted on the limited key, whose watchers may be waiting for room.
namespace millrace::limits {

struct SetLimit {
  static constexpr uint8_t id = 140;
  Limit limit;

  void apply(Keyspace& keyspace, const KeyName& key) const {
    const KeyName shadow{shadow_database(key.db), key.name};
    Value* stored = keyspace.edit(shadow);
    if (stored == nullptr) stored = &keyspace.install(shadow, create_value<StoredLimit>());
    static_cast<Stored<StoredLimit>*>(stored)->content.limit = limit;
    keyspace.notify(shadow);
    keyspace.notify(key);
    keyspace.note_queue_change(key);
  }
  void serialize(auto& archive) { archive(limit); }
};

struct RemoveLimit {
  static constexpr uint8_t id = 141;

  void apply(Keyspace& keyspace, const KeyName& key) const {
    keyspace.remove({shadow_database(key.db), key.name});
    keyspace.notify(key);
    keyspace.note_queue_change(key);
  }
  void serialize(auto& /*archive*/) {}
};

}  // namespace millrace::limits
