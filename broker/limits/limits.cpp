#include "broker/limits/limits.h"

#include "broker/limits/commands.h"
#include "broker/limits/effects.h"
#include "broker/limits/setting.h"

namespace millrace::limits {
namespace {

Ok qlimit(Engine& engine, const WriteAny& key, const Setting& setting) {
  const Limit* old = limit_of(engine.keyspace(), key.db(), key.name());
  if (!setting.limit) {
    if (old) key.emit(RemoveLimit{});
    return {};
  }
  const Queueing* queueing = queueing_of(engine, key.value());
  if (key.exists() && queueing == nullptr) refuse_wrong_type();
  if (old && *old == *setting.limit) return {};

  key.emit(SetLimit{*setting.limit});
  if (setting.limit->delete_acknowledged && queueing && queueing->delete_acknowledged) {
    queueing->delete_acknowledged(engine.keyspace(), {key.db(), key.name()});
  }
  return {};
}

}  // namespace

std::vector<Bytes> limited_names(const Keyspace& keyspace, int db) {
  std::vector<Bytes> names;
  uint64_t cursor = 0;
  do cursor = keyspace.scan(shadow_database(db), cursor, [&](const Value& value) { names.emplace_back(value.key()); });
  while (cursor != 0);
  return names;
}

void register_limits(Registry& registry) {
  registry.add_type<StoredLimit>();
  registry.add_key_effects<SetLimit, RemoveLimit>();
  const Registry::Group group = registry.group("keyspace");
  group.add<qlimit>({"QLIMIT", "key OFF|[MAXLEN count] [MAXBYTES bytes] [WAIT ms] [STRICT] [DELACKED]",
                     "Bounds a queue, so that its producers are refused or parked while it is full.", Flags::blind});
  declare_info_command(group);
}

}  // namespace millrace::limits
