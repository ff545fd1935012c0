#pragma once

#include "broker/keyspace/catalog.h"

// The effects that take values from one key or database to another.
namespace millrace {

/// The number of a database, which is checked when it is read back.
struct DatabaseNumber {
  int value;

  Bytes spelling() const { return std::to_string(value); }
  void save(Writer& writer) const { writer(value); }
  void load(Reader& reader) { value = take_database(reader); }
};

/// The key must exist. Its value replaces whatever has its name in `destination`.
struct MoveKey {
  static constexpr uint8_t id = 5;
  DatabaseNumber destination;

  void apply(Keyspace& keyspace, const KeyName& key) const {
    keyspace.install({destination.value, key.name}, keyspace.remove(key));
  }
  static View event() { return "move_from"; }
  void serialize(auto& archive) { archive(destination); }
};

/// Replaces whatever the key holds with a copy of another key, which must exist. The two share their pages.
struct CopyKey {
  static constexpr uint8_t id = 6;
  DatabaseNumber source_db;
  View source;

  void apply(Keyspace& keyspace, const KeyName& key) const {
    keyspace.install(key, Ref{static_cast<Value*>(keyspace.find({source_db.value, source})->clone())});
  }
  void serialize(auto& archive) { archive(source_db, source); }
};

/// Emitted on any key of one of the two databases, such as the empty one.
struct SwapDatabases {
  static constexpr uint8_t id = 7;
  DatabaseNumber other;

  void apply(Keyspace& keyspace, const KeyName& key) const { keyspace.swap(key.db, other.value); }
  void serialize(auto& archive) { archive(other); }
};

/// Announces a value that arrives whole, by COPY or RESTORE. It is made before the key changes.
class Arrival {
 public:
  explicit Arrival(const WriteAny& key) : key_{key}, replaced_{key.exists() ? &key.value()->type() : nullptr} {}

  void announce(View event) const {
    key_.announce(EventClass::created, "new");
    key_.announce(EventClass::generic, event);
    if (replaced_ == nullptr) return;
    key_.announce(EventClass::overwritten, "overwritten");
    if (replaced_ != &key_.value()->type()) key_.announce(EventClass::type_changed, "type_changed");
  }

 private:
  const WriteAny& key_;
  const Type* replaced_;
};

}  // namespace millrace
