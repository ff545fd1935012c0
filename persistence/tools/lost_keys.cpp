#include "persistence/tools/lost_keys.h"

#include "broker/keyspace/transfer_effects.h"

namespace millrace::persistence {

void LostKeys::mark_incomplete(Databases incomplete) {
  for (size_t db = 0; db < databases_.size(); ++db) databases_[db].is_incomplete = incomplete[db];
}

bool LostKeys::is_lost(int db, View key) {
  Database& database = databases_[db];
  if (database.is_incomplete && database.accounted_for.emplace(key).second && !keyspace_.find({db, key})) add(db, key);
  return database.lost.contains(key);
}

void LostKeys::set_lost(int db, View key, bool lost) {
  if (is_lost(db, key)) databases_[db].lost.erase(Bytes{key});
  if (!lost) return;
  keyspace_.remove({db, key});
  add(db, key);
}

void LostKeys::transfer(const auto& effect, const KeyName& key, const KeyName& from, const KeyName& to) {
  const bool lost = is_lost(from.db, from.name);
  set_lost(to.db, to.name, lost);
  if (!lost) effect.apply(keyspace_, key);
}

void LostKeys::replay(View effects) {
  for (Reader reader{effects}; !reader.done();) replay_one(reader);
}

void LostKeys::replay_one(Reader& reader) {
  const auto [id, db, name] = EffectHead::take(reader);
  const KeyName key{db, name};
  const EffectKind& kind = catalog_.effect(id);
  if (id == RenameKey::id) {
    const auto effect = reader.take<RenameKey>();
    transfer(effect, key, key, {db, effect.destination});
    set_lost(db, name, false);
  } else if (id == MoveKey::id) {
    const auto effect = reader.take<MoveKey>();
    transfer(effect, key, key, {effect.destination.value, name});
    set_lost(db, name, false);
  } else if (id == CopyKey::id) {
    const auto effect = reader.take<CopyKey>();
    transfer(effect, key, {effect.source_db.value, effect.source}, key);
  } else if (id == SwapDatabases::id) {
    const auto effect = reader.take<SwapDatabases>();
    std::swap(databases_[db], databases_[effect.other.value]);
    effect.apply(keyspace_, key);
  } else if ((kind.type != nullptr || id == SetExpiry::id) && is_lost(db, name)) {
    Fields ignored;
    kind.describe(reader, ignored);
  } else {
    if (id == DropKey::id) set_lost(db, name, false);
    if (id == ClearDatabase::id) databases_[db] = {};
    kind.replay(reader, catalog_, keyspace_, db, name);
  }
}

std::vector<std::pair<int, Bytes>> LostKeys::names() const {
  std::vector<std::pair<int, Bytes>> names;
  for (int db = 0; db < stored_database_count; ++db) {
    for (const Bytes& name : databases_[db].lost) names.emplace_back(db, name);
  }
  return names;
}

Databases LostKeys::incomplete() const {
  Databases incomplete;
  for (size_t db = 0; db < databases_.size(); ++db) incomplete[db] = databases_[db].is_incomplete;
  return incomplete;
}

}  // namespace millrace::persistence
