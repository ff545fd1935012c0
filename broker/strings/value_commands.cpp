#include <absl/strings/match.h>
#include <fmt/core.h>

#include "broker/engine/engine.h"
#include "broker/strings/commands.h"
#include "broker/strings/store.h"

namespace millrace::strings {
namespace {

const String* string_in(const ReadAny& key) {
  const Value* value = key.value();
  return value != nullptr && &value->type() == &type_of<String> ? &content_of<String>(*value) : nullptr;
}

void send_string(Reply& reply, const String& string) {
  Bytes spare;
  reply.bulk(string.view(spare));
}

Bytes digest_of(View bytes) { return fmt::format("{:016x}", hash_bytes(bytes, 0)); }

/// IFEQ, IFNE, IFDEQ or IFDNE, with the value or digest to compare.
struct Comparison {
  View keyword;
  bool by_digest = false;
  bool wants_equal = false;
  View operand;

  static std::optional<Comparison> named(View word) {
    for (const Comparison known : {Comparison{"IFEQ", false, true}, Comparison{"IFNE", false, false},
                                   Comparison{"IFDEQ", true, true}, Comparison{"IFDNE", true, false}}) {
      if (is_keyword(word, known.keyword)) return known;
    }
    return std::nullopt;
  }

  bool holds(const Read<String>& key) const { return (key.exists() && matches(key.get())) == wants_equal; }

 private:
  bool matches(const String& string) const {
    Bytes spare;
    if (!by_digest) return string.size() == operand.size() && string.view(spare) == operand;
    if (operand.size() != 16) refuse("ERR must be exactly 16 hexadecimal characters");
    return absl::EqualsIgnoreCase(digest_of(string.view(spare)), {operand.data(), operand.size()});
  }
};

/// The options that SET and MSETEX share.
struct StoreOptions {
  bool if_missing = false;
  bool if_present = false;
  ExpiryOption expiry;

  bool take_option(Arguments& arguments) {
    if (!if_present && arguments.accept("NX")) {
      if_missing = true;
    } else if (!if_missing && arguments.accept("XX")) {
      if_present = true;
    } else {
      return expiry.take_option(arguments, "KEEPTTL");
    }
    return true;
  }

  bool allow(const ReadAny& key) const { return !(if_missing && key.exists()) && !(if_present && !key.exists()); }
};

struct SetOptions : StoreOptions {
  static constexpr Shape shape = options_shape;
  bool gets = false;
  std::optional<Comparison> comparison;

  static SetOptions parse(Arguments& arguments) {
    SetOptions options;
    while (!arguments.empty()) {
      if (arguments.accept("GET")) {
        options.gets = true;
      } else if (!options.take_option(arguments)) {
        options.take_comparison(arguments);
      }
    }
    if (auto* keys = arguments.call().inspected; keys && (options.gets || options.comparison))
      keys->back().need = Need::both;
    return options;
  }

 private:
  void take_comparison(Arguments& arguments) {
    auto next = Comparison::named(arguments.take());
    if (!next || if_missing || if_present || (comparison && comparison->keyword != next->keyword)) refuse_syntax();
    next->operand = arguments.take();
    comparison = next;
  }
};

void store_until(const Call& call, const Write<String>& key, View bytes, Millis time, bool keeps_expiry = false) {
  // An old expiry that is about to be replaced need not be taken away first.
  if (!has_come(call, time)) store(key, bytes, keeps_expiry || time != never);
  if (time != never) change_expiry(call, key, time);
}

void get(Reply& reply, const Read<String>& key) { key.exists() ? send_string(reply, key.get()) : reply.null(); }

void mget(Reply& reply, const Many<ReadAny>& keys) {
  reply.array(keys.size());
  for (const ReadAny& key : keys) {
    const String* string = string_in(key);
    key.touch();
    string ? send_string(reply, *string) : reply.null();
  }
}

void set(Call& call, const Write<String>& key, View bytes, const SetOptions& options) {
  const Millis time = options.expiry.time(call);
  if (options.gets) key.check_type();
  const bool allowed = options.allow(key) && (!options.comparison || options.comparison->holds(key));
  if (options.gets) {
    get(call.reply, key);
  } else {
    allowed ? call.reply.send(Ok{}) : call.reply.null();
  }
  if (allowed) store_until(call, key, bytes, time, options.expiry.has_other_word);
}

bool setnx(const Write<String>& key, View bytes) {
  if (key.value() != nullptr) return false;
  key.emit(Assign{bytes});
  return true;
}

template <TimeForm Form>
Ok setex(Call& call, const Write<String>& key, View amount, View bytes) {
  store_until(call, key, bytes, ExpiryOption{Form, amount}.time(call));
  return {};
}

void getset(Reply& reply, const Write<String>& key, View bytes) {
  get(reply, key);
  store(key, bytes);
}

void getdel(Reply& reply, const Write<String>& key) {
  get(reply, key);
  if (key.exists()) key.whole().emit(DropKey{});
}

struct GetexOptions : ExpiryOption {
  static constexpr Shape shape = options_shape;

  static GetexOptions parse(Arguments& arguments) {
    GetexOptions options;
    while (options.take_option(arguments, "PERSIST")) continue;
    return options;
  }
};

void getex(Call& call, const Write<String>& key, const GetexOptions& expiry) {
  if (!key.exists()) {
    call.reply.null();
    return;
  }
  const Millis time = expiry.time(call);
  send_string(call.reply, key.get());
  if (expiry.given()) change_expiry(call, key, time);
}

struct KeyAndValue {
  static constexpr Shape shape{.words = 2, .access = Access::write};
  Write<String> key;
  View bytes;

  static KeyAndValue parse(Arguments& arguments) {
    if (arguments.size() < 2) refuse_arity(arguments.call().command.id);
    return {arguments.take<Write<String>>(), arguments.take()};
  }
};

bool store_all(const Call& call, std::span<const KeyAndValue> pairs, const StoreOptions& options) {
  const Millis time = options.expiry.time(call);
  if (!std::ranges::all_of(pairs, [&](const KeyAndValue& pair) { return options.allow(pair.key); })) return false;
  for (const auto& [key, bytes] : pairs) {
    // Each pair has its own event, even if a key is given twice in a row.
    call.keyspace.events().begin_command({});
    store_until(call, key, bytes, time, options.expiry.has_other_word);
  }
  return true;
}

Ok mset(Call& call, const Many<KeyAndValue>& pairs) {
  store_all(call, pairs, {});
  return {};
}

bool msetnx(Call& call, const Many<KeyAndValue>& pairs) { return store_all(call, pairs, {.if_missing = true}); }

struct MsetexRequest {
  static constexpr Shape shape{.words = 3, .variable = true, .access = Access::write, .movable = true};
  Many<KeyAndValue> pairs;
  StoreOptions options;

  static MsetexRequest parse(Arguments& arguments) {
    MsetexRequest request;
    const size_t count = arguments.take_integer(1, INT32_MAX, "ERR invalid numkeys value");
    if (count > arguments.size() / 2) refuse("ERR wrong number of key-value pairs");
    while (request.pairs.size() < count) request.pairs.push_back(arguments.take<KeyAndValue>());
    while (request.options.take_option(arguments)) continue;
    return request;
  }
};

bool msetex(Call& call, const MsetexRequest& request) { return store_all(call, request.pairs, request.options); }

bool delex(Call& call, const WriteAny& key, std::optional<Words> condition) {
  if (condition && condition->size() != 2) refuse_arity(call.command.id);
  if (!key.exists()) return false;
  if (condition) {
    if (string_in(key) == nullptr) refuse("ERR Key should be of string type if conditions are specified");
    auto comparison = Comparison::named(condition->front());
    if (!comparison) refuse("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE");
    comparison->operand = condition->back();
    if (!comparison->holds(Write<String>{call.keyspace, key.db(), key.name()})) return false;
  }
  key.emit(DropKey{});
  return true;
}

std::optional<Bytes> digest(const Read<String>& key) {
  if (!key.exists()) return std::nullopt;
  Bytes spare;
  return digest_of(key->view(spare));
}

}  // namespace

void declare_value_commands(const Registry::Group& group) {
  using enum Flags;
  constexpr View pairs = "key value [key value ...]";
  group.add<get>({"GET", "key", "Gives a string.", fast});
  group.add<mget>({"MGET", "key [key ...]", "Gives several strings.", fast});
  group.add<getex>({"GETEX", "key [EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|PERSIST]",
                    "Gives a string and changes its expiry.", fast});
  group.add<getdel>({"GETDEL", "key", "Gives a string and removes it.", fast});
  group.add<getset>({"GETSET", "key value", "Gives a string and replaces it.", fast | grows});
  group.add<set>({"SET",
                  "key value [NX|XX|IFEQ value|IFNE value|IFDEQ digest|IFDNE digest] [GET] "
                  "[EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|KEEPTTL]",
                  "Stores a string, whatever the key held.", grows | blind});
  group.add<setnx>({"SETNX", "key value", "Stores a string if the key does not exist.", fast | grows | blind});
  group.add<setex<TimeForm::seconds>>(
      {"SETEX", "key seconds value", "Stores a string for some seconds.", grows | blind});
  group.add<setex<TimeForm::millis>>(
      {"PSETEX", "key milliseconds value", "Stores a string for some milliseconds.", grows | blind});
  group.add<mset>({"MSET", pairs, "Stores several strings.", grows | blind});
  group.add<msetnx>({"MSETNX", pairs, "Stores several strings if none of the keys exists.", grows | blind});
  group.add<msetex>({"MSETEX",
                     "numkeys key value [key value ...] [NX|XX] "
                     "[EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|KEEPTTL]",
                     "Stores several strings with one expiry.", grows | blind});
  group.add<delex>({"DELEX", "key [IFEQ value|IFNE value|IFDEQ digest|IFDNE digest]",
                    "Removes a key if its string passes a comparison.", fast});
  group.add<digest>({"DIGEST", "key", "Gives the XXH3 hash of a string.", fast});
}

}  // namespace millrace::strings
