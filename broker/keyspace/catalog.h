#pragma once

#include <array>

#include "broker/keyspace/fields.h"
#include "broker/keyspace/key.h"

namespace millrace {

/// Reads the number of a database, and throws CorruptData if there is no such one.
int take_database(Reader& reader);

/// What comes before the fields of an effect in the log.
struct EffectHead {
  uint8_t id;
  int db;
  View key;

  static EffectHead take(Reader& reader);
};

class Catalog;

/// The functions take the effect's fields from the reader.
struct EffectKind {
  View name;
  const Type* type = nullptr;  // Null if it is for a key as a whole.
  void (*replay)(Reader&, const Catalog&, Keyspace&, int db, View key) = nullptr;
  /// With a null writer it only skips them.
  void (*copy)(Reader&, Writer*, int db, View key) = nullptr;
  void (*describe)(Reader&, Fields&) = nullptr;
};

/// The types and effects that features have registered: what it takes to read stored data back.
class Catalog {
 public:
  /// Registers a type with the effects that apply to it.
  template <ValueType T, class... Effects>
  void add_type() {
    add(type_of<T>);
    (add(Effects::id, kind_of<Write<T>, Effects>(&type_of<T>)), ...);
  }

  template <class... Effects>
  void add_key_effects() {
    (add(Effects::id, kind_of<WriteAny, Effects>(nullptr)), ...);
  }

  /// These throw CorruptData for an id that nobody has registered.
  const Type& type(uint8_t id) const;
  const EffectKind& effect(uint8_t id) const;
  /// Applies all the effects that `Keyspace::log` wrote to `journal`. Returns whether any was on the hidden database.
  bool replay(View journal, Keyspace& keyspace) const;
  /// Writes those of the effects that are wanted.
  void copy(View journal, Writer& writer, absl::FunctionRef<bool(const EffectHead&)> is_wanted) const;

 private:
  template <class Key, class Effect>
  static EffectKind kind_of(const Type* type) {
    return {reflection::last_name_in(reflection::spell_type<Effect>()), type, &replay_one<Key, Effect>,
            &copy_one<Effect>, [](Reader& reader, Fields& fields) { fields.add_members(reader.take<Effect>()); }};
  }

  template <class Key, class Effect>
  static void replay_one(Reader& reader, const Catalog& catalog, Keyspace& keyspace, int db, View key) {
    if constexpr (requires(Effect effect) { effect.apply(keyspace, KeyName{db, key}, catalog); }) {
      reader.take<Effect>().apply(keyspace, {db, key}, catalog);
    } else {
      Key{keyspace, db, key, Intent::replay}.apply(reader.take<Effect>());
    }
  }

  template <class Effect>
  static void copy_one(Reader& reader, Writer* writer, int db, View key) {
    const auto effect = reader.take<Effect>();
    if (writer) write_effect(*writer, db, key, effect);
  }

  void add(const Type& type);
  void add(uint8_t effect_id, const EffectKind& kind);

  std::array<const Type*, 256> types_{};
  std::array<EffectKind, 256> effects_{};
};

}  // namespace millrace
