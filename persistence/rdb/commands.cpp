#include "persistence/rdb/commands.h"

#include <fmt/format.h>

#include "broker/commands/expiry.h"
#include "broker/engine/engine.h"
#include "broker/keyspace/transfer_effects.h"
#include "persistence/rdb/codec.h"
#include "persistence/rdb/crc64.h"

// A payload is a type byte, a value, two bytes of version, and the checksum of all that.
namespace millrace::rdb {
namespace {

using neutral::Conversion;

struct RestoreOptions {
  static constexpr Shape shape = options_shape;
  bool replace = false;
  TimeForm time_form = TimeForm::millis;
  std::optional<int64_t> idle_seconds;
  std::optional<int64_t> frequency;

  static RestoreOptions parse(Arguments& arguments) {
    RestoreOptions options;
    while (options.accept_option(arguments)) continue;
    return options;
  }

  bool accept_option(Arguments& arguments) {
    if (arguments.accept("REPLACE")) {
      replace = true;
    } else if (arguments.accept("ABSTTL")) {
      time_form = TimeForm::unix_millis;
    } else if (!frequency && arguments.accept("IDLETIME")) {
      idle_seconds = arguments.take<int64_t>();
      if (*idle_seconds < 0) refuse("ERR Invalid IDLETIME value, must be >= 0");
    } else if (!idle_seconds && arguments.accept("FREQ")) {
      frequency = arguments.take<int64_t>();
      if (!std::in_range<uint8_t>(*frequency)) refuse("ERR Invalid FREQ value, must be >= 0 and <= 255");
    } else {
      return false;
    }
    return true;
  }
};

struct Decoded {
  neutral::Form form;
  const Conversion* conversion;
};

Decoded decode(Call& call, View key, View payload, neutral::Arena& arena) {
  const uint16_t version = take_footer(payload);
  const RequestLimits& limits = call.engine.options().limits;
  try {
    Input input{payload, arena, {.max_string = limits.max_word_size, .max_expansion = limits.max_request_size}};
    const auto kind = input.take<ValueKind>();
    neutral::Form form = take_value(input, kind, version);
    require(input.size() == 0, "there are bytes after the value");
    const Conversion* conversion = &conversion_for(call.engine.registry(), form);
    conversion->check(form, call, key);
    return {std::move(form), conversion};
  } catch (const CorruptData&) {
    refuse("ERR Bad data format");
  } catch (const TooLarge& error) {
    refuse(fmt::format("ERR the payload is too large: {}", error.what()));
  }
}

void dump(Call& call, const ReadAny& key) {
  const Value* value = key.value();
  if (value == nullptr) {
    call.reply.null();
    return;
  }
  const auto* conversion = call.engine.registry().facet<Conversion>(value->type());
  if (conversion == nullptr) refuse_wrong_type();
  key.touch();

  neutral::Arena arena;
  const neutral::Form form = conversion->describe(*value, arena);
  const auto [kind, version] = choose_encoding(form);
  Bytes payload{bytes_of(kind)};
  put_value(payload, form, kind);
  payload += bytes_of(version);
  payload += bytes_of(crc64(payload));
  call.reply.bulk(payload);
}

// Listeners hear of the value as a whole, and not of the effects that build it.
void replace_value(Keyspace& keyspace, const WriteAny& key, const Decoded& value, Millis expiry) {
  const Arrival arrival{key};
  const Events events = std::exchange(keyspace.events(), {});
  if (key.exists()) key.emit(DropKey{});
  value.conversion->build(value.form, keyspace, {key.db(), key.name()});
  if (expiry != never) key.emit(SetExpiry{expiry});
  keyspace.events() = events;
  arrival.announce("restore");
}

Ok restore(Call& call, const WriteAny& key, View ttl, View payload, const RestoreOptions& options) {
  if (key.exists() && !options.replace) refuse("BUSYKEY Target key name already exists.");
  const int64_t amount = to_integer(ttl);
  if (amount < 0) refuse("ERR Invalid TTL value, must be >= 0");
  neutral::Arena arena;
  const Decoded value = decode(call, key.name(), payload, arena);
  const Millis expiry = amount == 0 ? never : to_expiry(call, options.time_form, amount);

  if (expiry <= call.engine.now()) {
    if (key.exists()) key.emit(DropKey{});
    return {};
  }
  replace_value(call.keyspace, key, value, expiry);
  const auto idle_seconds = static_cast<uint32_t>(std::min<int64_t>(options.idle_seconds.value_or(0), UINT32_MAX));
  call.keyspace.set_use(*call.keyspace.edit({key.db(), key.name()}), idle_seconds,
                        static_cast<uint8_t>(options.frequency.value_or(Keyspace::first_frequency)));
  return {};
}

}  // namespace

const Conversion& conversion_for(const Registry& registry, const neutral::Form& form) {
  for (int id = 0; id <= UINT8_MAX; ++id) {
    const auto* conversion = registry.facet<Conversion>({.id = static_cast<uint8_t>(id)});
    if (conversion != nullptr && conversion->form_index == form.index()) return *conversion;
  }
  throw CorruptData{"no type can hold the value"};
}

uint16_t take_footer(View& payload) {
  constexpr View refusal = "ERR DUMP payload version or checksum are wrong";
  constexpr size_t footer_size = sizeof(uint16_t) + sizeof(uint64_t);
  if (payload.size() < footer_size) refuse(refusal);
  ByteInput footer{payload.substr(payload.size() - footer_size)};
  const auto version = footer.take<uint16_t>();
  const auto checksum = footer.take<uint64_t>();
  if (version > newest_redis_version && version != valkey_version) refuse(refusal);
  // Redis takes zero to mean that none was computed.
  if (checksum != 0 && checksum != crc64(payload.substr(0, payload.size() - sizeof checksum))) refuse(refusal);
  payload.remove_suffix(footer_size);
  return version;
}

void register_commands(Registry& registry) {
  const Registry::Group group = registry.group("keyspace");
  group.add<dump>({"DUMP", "key", "Gives a key's value in the format that RESTORE takes, here or in Redis."});
  group.add<restore>({"RESTORE", "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]",
                      "Creates a key from what DUMP gave, here or in Redis or Valkey.",
                      Flags::grows | Flags::blind | Flags::dangerous});
}

}  // namespace millrace::rdb
