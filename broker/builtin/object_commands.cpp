#include "broker/builtin/commands.h"
#include "broker/engine/engine.h"
#include "broker/keyspace/inspection.h"

namespace millrace::builtin {
namespace {

/// A key whose lookup counts as neither a use, a hit nor a miss.
struct Examined {
  static constexpr Shape shape{.access = Access::read};
  ReadAny key;

  static Examined parse(Arguments& arguments) {
    const auto named = arguments.take<ReadAny>();
    return {{arguments.call().keyspace, named.db(), named.name(), Intent::write}};
  }
};

/// It changes nothing here: trees know their size, and tables are judged by a page.
struct Samples {
  static constexpr Shape shape = options_shape;

  static Samples parse(Arguments& arguments) {
    while (arguments.accept("SAMPLES")) {
      if (arguments.take<int64_t>() < 0) refuse_syntax();
    }
    return {};
  }
};

const Inspection& inspection_of(const Engine& engine, const Value& value) {
  const auto* inspection = engine.registry().facet<Inspection>(value.type());
  if (inspection == nullptr) refuse_wrong_type();
  return *inspection;
}

size_t touch(const Many<ReadAny>& keys) {
  for (const ReadAny& key : keys) key.touch();
  return std::ranges::count_if(keys, &ReadAny::exists);
}

std::optional<View> object_encoding(Engine& engine, const Examined& examined) {
  const Value* value = examined.key.value();
  return value ? std::optional{inspection_of(engine, *value).encoding(*value)} : std::nullopt;
}

[[noreturn]] void refuse_untracked(View what) {
  refuse("ERR An LFU maxmemory policy " + Bytes{what} +
         " not tracked. Please note that when switching between policies at runtime LRU and LFU data will take some "
         "time to adjust.");
}

std::optional<uint32_t> object_idletime(Engine& engine, const Examined& examined) {
  const Value* value = examined.key.value();
  if (value == nullptr) return std::nullopt;
  if (engine.keyspace().counts_uses()) refuse_untracked("is selected, idle time");
  return engine.keyspace().idle_seconds(*value);
}

std::optional<int> object_refcount(const Examined& examined) {
  return examined.key.exists() ? std::optional{1} : std::nullopt;
}

std::optional<int> object_freq(Engine& engine, const Examined& examined) {
  const Value* value = examined.key.value();
  if (value == nullptr) return std::nullopt;
  if (!engine.keyspace().counts_uses()) refuse_untracked("is not selected, access frequency");
  return engine.keyspace().frequency(*value);
}

std::optional<size_t> memory_usage(Engine& engine, const Examined& examined, Samples /*samples*/) {
  const Value* value = examined.key.value();
  if (value == nullptr) return std::nullopt;
  return sizeof(Value) + value->key().size() + inspection_of(engine, *value).memory(*value);
}

}  // namespace

void declare_object_commands(const Registry::Group& group) {
  using enum Flags;
  group.add<random_key>({"RANDOMKEY", "", "Gives a key of the selected database, chosen at random.", readonly});
  group.add<touch>({"TOUCH", "key [key ...]", "Marks keys as used, and counts those that exist.", fast | measures});
  group.add_container("OBJECT", "Tells about a key without marking it as used.");
  group.add<object_encoding>(
      {"OBJECT ENCODING", "key", "Gives the encoding that Redis would use for a key's value.", measures});
  group.add<object_idletime>({"OBJECT IDLETIME", "key", "Gives the seconds since a key was last used.", measures});
  group.add<object_refcount>({"OBJECT REFCOUNT", "key", "Gives 1 for a key that exists.", measures});
  group.add<object_freq>(
      {"OBJECT FREQ", "key", "Gives how often a key is used, under an LFU eviction policy.", measures});
  const Registry::Group memory = group.in_categories("");
  memory.add_container("MEMORY", "Tells how memory is used.");
  memory.add<memory_usage>(
      {"MEMORY USAGE", "key [SAMPLES count]", "Estimates the bytes that a key and its value take.", measures});
}

}  // namespace millrace::builtin
