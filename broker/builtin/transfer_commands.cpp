#include <utility>

#include "broker/access/users.h"
#include "broker/builtin/commands.h"
#include "broker/engine/engine.h"
#include "broker/keyspace/inspection.h"
#include "broker/keyspace/transfer_effects.h"

namespace millrace::builtin {
namespace {

constexpr View same_objects = "ERR source and destination objects are the same";
constexpr View no_such_database = "ERR DB index is out of range";

struct CopyOptions {
  static constexpr Shape shape = options_shape;
  int db;
  bool replace = false;

  static CopyOptions parse(Arguments& arguments) {
    CopyOptions options{arguments.call().db};
    while (true) {
      if (arguments.accept("DB")) {
        options.db = to_database(arguments.take<int64_t>());
      } else if (arguments.accept("REPLACE")) {
        options.replace = true;
      } else {
        return options;
      }
    }
  }
};

struct DatabasePair {
  static constexpr Shape shape{.words = 2};
  int first;
  int second;

  static DatabasePair parse(Arguments& arguments) {
    const int64_t one = arguments.take_integer(INT32_MIN, INT32_MAX, "ERR invalid first DB index");
    const int64_t other = arguments.take_integer(INT32_MIN, INT32_MAX, "ERR invalid second DB index");
    return {to_database(one), to_database(other)};
  }
};

bool move_key(Call& call, const WriteAny& key, int64_t db) {
  refuse_in_cluster(call.engine, "MOVE");
  const WriteAny destination{call.keyspace, to_database(db), key.name()};
  if (destination.db() == key.db()) refuse(same_objects);
  if (!key.exists() || destination.exists()) return false;
  destination.announce(EventClass::created, "new");
  key.emit(MoveKey{{destination.db()}});
  destination.announce(EventClass::generic, "move_to");
  return true;
}

bool copy_key(Call& call, const ReadAny& source, const WriteAny& named, CopyOptions options) {
  if (options.db != 0 && call.engine.is_in_cluster()) refuse(no_such_database);
  const WriteAny destination{call.keyspace, options.db, named.name()};
  if (destination.db() == source.db() && destination.name() == source.name()) refuse(same_objects);
  if (!source.exists() || (destination.exists() && !options.replace)) return false;
  call.engine.users().check_delegated(call, *source.value(), true);
  source.touch();

  const Arrival arrival{destination};
  destination.emit(CopyKey{{source.db()}, source.name()});
  if (const auto* after = call.engine.registry().facet<AfterCopy>(source.value()->type())) {
    after->strip(call.keyspace, {destination.db(), destination.name()});
  }
  arrival.announce("copy_to");
  return true;
}

Ok swapdb(Call& call, DatabasePair pair) {
  refuse_in_cluster(call.engine, "SWAPDB");
  if (pair.first != pair.second) WriteAny{call.keyspace, pair.first, ""}.emit(SwapDatabases{{pair.second}});
  return {};
}

}  // namespace

int to_database(int64_t number) {
  if (!std::in_range<int32_t>(number)) {
    refuse("ERR value is out of range, value must between -2147483648 and 2147483647");
  }
  if (number < 0 || number >= database_count) refuse(no_such_database);
  return static_cast<int>(number);
}

void refuse_in_cluster(const Engine& engine, View command) {
  if (engine.is_in_cluster()) refuse("ERR " + Bytes{command} + " is not allowed in cluster mode");
}

void register_transfers(Registry& registry) {
  using enum Flags;
  registry.add_key_effects<MoveKey, CopyKey, SwapDatabases>();
  const Registry::Group group = registry.group("keyspace");
  group.add<move_key>({"MOVE", "key db", "Moves a key to another database, unless its name is taken there.", fast});
  group.add<copy_key>({"COPY", "source destination [DB db] [REPLACE]",
                       "Copies a key in constant time, with its expiry and without its scheduled messages.",
                       grows | blind});
  group.add<swapdb>({"SWAPDB", "index1 index2", "Exchanges the keys of two databases.", write | fast | dangerous});
}

}  // namespace millrace::builtin
