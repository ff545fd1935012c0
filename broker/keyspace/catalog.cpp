#include "broker/keyspace/catalog.h"

#include "broker/store/page_pool.h"

namespace millrace {

int take_database(Reader& reader) {
  const int db = reader.take<int>();
  if (db < 0 || db >= stored_database_count) throw CorruptData{"unknown database " + std::to_string(db)};
  return db;
}

View reflection::last_name_in(View spelling) {
  spelling = spelling.substr(0, spelling.find_last_not_of(")]") + 1);
  return spelling.substr(spelling.find_last_of(":. ") + 1);
}

EffectHead EffectHead::take(Reader& reader) {
  return {reader.take<uint8_t>(), take_database(reader), reader.take_repeated(RepeatedName::key)};
}

void Catalog::add(const Type& type) {
  if (std::exchange(types_[type.id], &type)) throw std::logic_error{"two types have id " + std::to_string(type.id)};
}

void Catalog::add(uint8_t effect_id, const EffectKind& kind) {
  if (std::exchange(effects_[effect_id], kind).replay) {
    throw std::logic_error{"two effects have id " + std::to_string(effect_id)};
  }
}

const Type& Catalog::type(uint8_t id) const {
  if (types_[id] == nullptr) throw CorruptData{"unknown type " + std::to_string(id)};
  return *types_[id];
}

const EffectKind& Catalog::effect(uint8_t id) const {
  if (effects_[id].replay == nullptr) throw CorruptData{"unknown effect " + std::to_string(id)};
  return effects_[id];
}

void Catalog::copy(View journal, Writer& writer, absl::FunctionRef<bool(const EffectHead&)> is_wanted) const {
  for (Reader reader{journal}; !reader.done();) {
    const EffectHead head = EffectHead::take(reader);
    effect(head.id).copy(reader, is_wanted(head) ? &writer : nullptr, head.db, head.key);
  }
}

bool Catalog::replay(View journal, Keyspace& keyspace) const {
  bool changes_hidden = false;
  for (Reader reader{journal}; !reader.done();) {
    const auto [id, db, key] = EffectHead::take(reader);
    effect(id).replay(reader, *this, keyspace, db, key);
    changes_hidden |= db == hidden_database;
    PagePool::of_thread().relieve_if_full();
  }
  return changes_hidden;
}

}  // namespace millrace
