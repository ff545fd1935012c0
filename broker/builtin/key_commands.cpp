#include <absl/strings/match.h>

#include "broker/access/users.h"
#include "broker/base/glob.h"
#include "broker/builtin/commands.h"
#include "broker/commands/scan.h"
#include "broker/engine/engine.h"
#include "broker/keyspace/effects.h"

namespace millrace::builtin {
namespace {

struct KeyScan : Scan {
  std::optional<View> type;

  static KeyScan parse(Arguments& arguments) {
    std::optional<View> wanted;
    const Scan scan = Scan::parse(arguments, [&] {
      if (!arguments.accept("TYPE")) return false;
      wanted = arguments.take();
      return true;
    });
    return {scan, wanted};
  }

  bool wants(const Type& other) const {
    return !type || absl::EqualsIgnoreCase({type->data(), type->size()}, {other.name.data(), other.name.size()});
  }
};

/// SYNC or ASYNC. They mean the same here: the keys go at once, and their memory is freed in slices afterwards.
struct FlushMode {
  static constexpr Shape shape = options_shape;

  static FlushMode parse(Arguments& arguments) {
    if (!arguments.accept("SYNC")) arguments.accept("ASYNC");
    return {};
  }
};

size_t del(const Many<WriteAny>& keys) {
  size_t dropped = 0;
  for (const WriteAny& key : keys) {
    if (!key.exists()) continue;
    key.emit(DropKey{});
    ++dropped;
  }
  return dropped;
}

size_t exists(const Many<ReadAny>& keys) { return std::ranges::count_if(keys, &ReadAny::exists); }

Status type(const ReadAny& key) { return {key.exists() ? key.value()->type().name : "none"}; }

Ok rename(Call& call, const WriteAny& key, const WriteAny& destination) {
  if (!key.exists()) refuse("ERR no such key");
  if (key.name() == destination.name()) return {};
  call.engine.users().check_delegated(call, *key.value(), false);
  const Value* old = destination.value();
  const bool overwrites = old != nullptr;
  const bool changes_type = overwrites && &old->type() != &key.value()->type();
  key.emit(RenameKey{destination.name()});
  destination.announce(EventClass::created, "new");
  key.announce(EventClass::generic, "rename_from");
  destination.announce(EventClass::generic, "rename_to");
  if (overwrites) destination.announce(EventClass::overwritten, "overwritten");
  if (changes_type) destination.announce(EventClass::type_changed, "type_changed");
  return {};
}

bool renamenx(Call& call, const WriteAny& key, const WriteAny& destination) {
  if (key.exists() && destination.exists()) return false;
  rename(call, key, destination);
  return true;
}

std::vector<View> keys(Call& call, View pattern) {
  std::vector<View> names;
  uint64_t cursor = 0;
  do {
    cursor = call.keyspace.scan(call.db, cursor, [&](const Value& value) {
      if (glob_matches(pattern, value.key())) names.push_back(value.key());
    });
  } while (cursor != 0);
  return names;
}

ScanPage scan(Call& call, const KeyScan& request) {
  return request.run([&](uint64_t cursor, ScanPage& page) {
    return call.keyspace.scan(call.db, cursor, [&](const Value& value) {
      if (page.offer(value.key()) && request.wants(value.type())) page.add(value.key());
    });
  });
}

size_t dbsize(Call& call) { return call.keyspace.size(call.db); }

void clear(Call& call, int db) {
  for (const int cleared : {db, shadow_database(db)}) {
    if (call.keyspace.size(cleared) == 0) continue;
    call.engine.commit_earlier_commands();
    WriteAny{call.keyspace, cleared, ""}.emit(ClearDatabase{});
  }
}

Ok flushdb(Call& call, FlushMode /*mode*/) {
  clear(call, call.db);
  return {};
}

Ok flushall(Call& call, FlushMode /*mode*/) {
  for (int db = 0; db < database_count; ++db) clear(call, db);
  return {};
}

}  // namespace

void declare_key_commands(const Registry::Group& group) {
  using enum Flags;
  group.add<del>({"DEL", "key [key ...]", "Removes keys. Their memory is freed in slices afterwards.", blind});
  group.add<del>({"UNLINK", "key [key ...]", "Removes keys, as DEL does.", fast | blind});
  group.add<exists>({"EXISTS", "key [key ...]", "Counts the given keys that exist.", fast | measures});
  group.add<type>({"TYPE", "key", "Gives the type of what a key holds.", fast | measures});
  group.add<rename>({"RENAME", "key newkey", "Renames a key, and replaces whatever had the new name.", moves});
  group.add<renamenx>({"RENAMENX", "key newkey", "Renames a key unless the new name is taken.", fast | moves});
  group.add<keys>({"KEYS", "pattern", "Gives all the keys that match a pattern.", readonly | dangerous});
  group.add<scan>(
      {"SCAN", "cursor [MATCH pattern] [COUNT count] [TYPE type]", "Goes through the keys, a few a call.", readonly});
  group.add<dbsize>({"DBSIZE", "", "Counts the keys of the selected database.", readonly | fast});
  group.add<flushdb>({"FLUSHDB", "[ASYNC|SYNC]", "Removes every key of the selected database.", write | dangerous});
  group.add<flushall>({"FLUSHALL", "[ASYNC|SYNC]", "Removes every key of every database.", write | dangerous});
}

}  // namespace millrace::builtin
