#include <absl/strings/str_cat.h>

#include <cmath>

#include "broker/base/long_double.h"
#include "broker/commands/draw.h"
#include "broker/commands/scan.h"
#include "broker/engine/engine.h"
#include "broker/hashes/commands.h"

namespace millrace::hashes {
namespace {

struct Pairs {
  static constexpr Shape shape{.words = 2, .variable = true};
  Words words;

  static Pairs parse(Arguments& arguments) {
    if (arguments.size() % 2 != 0) refuse_arity(arguments.call().command.id);
    return {arguments.take<Words>()};
  }
};

std::optional<View> hget(Call& call, const Read<Hash>& hash, View field) {
  return expire_named(call, hash, {&field, 1}).find(field);
}

bool hexists(Call& call, const Read<Hash>& hash, View field) { return hget(call, hash, field).has_value(); }

size_t hstrlen(Call& call, const Read<Hash>& hash, View field) { return hget(call, hash, field).value_or("").size(); }

void hmget(Call& call, const Read<Hash>& hash, Words fields) {
  const Hash& content = expire_named(call, hash, fields);
  call.reply.array(fields.size());
  for (const View field : fields) call.reply.send(content.find(field));
}

size_t hset(Call& call, const Write<Hash>& hash, Pairs pairs) {
  expire_named(call, hash, pairs.words, 2);
  return hash.emit(SetFields{pairs.words});
}

Ok hmset(Call& call, const Write<Hash>& hash, Pairs pairs) {
  hset(call, hash, pairs);
  return {};
}

bool hsetnx(Call& call, const Write<Hash>& hash, View field, View value) {
  if (hexists(call, hash, field)) return false;
  hash.emit(SetFields{std::array{field, value}});
  return true;
}

size_t hdel(Call& call, const Write<Hash>& hash, Words fields) {
  const size_t before = expire_named(call, hash, fields).size();
  for (const View field : fields) {
    if (hash->find(field)) hash.emit(RemoveField{field});
  }
  return before - hash->size();
}

void update(const Write<Hash>& hash, View field, View value, View event) {
  hash.emit(SetFields{.pairs = std::array{field, value}, .keep_expiries = true, .cause = event});
}

int64_t hincrby(Call& call, const Write<Hash>& hash, View field, int64_t increment) {
  const auto old = parse_integer(hget(call, hash, field).value_or("0"));
  if (!old) refuse("ERR hash value is not an integer");
  int64_t sum = 0;
  if (__builtin_add_overflow(*old, increment, &sum)) refuse("ERR increment or decrement would overflow");
  const absl::AlphaNum digits{sum};
  update(hash, field, {digits.data(), digits.size()}, "hincrby");
  return sum;
}

Bytes hincrbyfloat(Call& call, const Write<Hash>& hash, View field, View amount) {
  const auto increment = parse_long_double(amount);
  if (!increment) refuse("ERR value is not a valid float");
  if (std::isinf(*increment)) refuse("ERR value is NaN or Infinity");
  const auto old = parse_long_double(hget(call, hash, field).value_or("0"));
  if (!old) refuse("ERR hash value is not a float");
  if (!std::isfinite(*old + *increment)) refuse("ERR increment would produce NaN or Infinity");
  Bytes sum = long_double_text(*old + *increment);
  update(hash, field, sum, "hincrbyfloat");
  return sum;
}

size_t hlen(Engine& engine, const Read<Hash>& hash) {
  return hash->size() - (hash->has_expiries() ? hash->count_expired(engine.now()) : 0);
}

void hgetall(Call& call, const Read<Hash>& hash) {
  const auto entries = expire_due(call, hash).fields().entries();
  call.reply.map(entries.size());
  for (const auto& entry : entries) {
    call.reply.bulk(entry.key);
    call.reply.bulk(entry.value);
  }
}

template <View SequencedTable::Entry::* Part>
void list(Call& call, const Read<Hash>& hash) {
  const auto entries = expire_due(call, hash).fields().entries();
  call.reply.array(entries.size());
  for (const auto& entry : entries) call.reply.bulk(entry.*Part);
}

void hrandfield(Call& call, const Read<Hash>& hash, DrawWith<"WITHVALUES"> draw) {
  const SequencedTable& fields = expire_due(call, hash).fields();
  Reply& reply = call.reply;
  if (draw.bare) {
    fields.size() == 0 ? reply.null() : reply.bulk(fields.sample(call.engine.random()).key);
    return;
  }
  const auto drawn = draw_entries(fields, draw, call.engine.random());
  const bool nested = draw.with_values && reply.protocol() == Protocol::resp3;
  reply.array(draw.with_values && !nested ? drawn.size() * 2 : drawn.size());
  for (const auto& entry : drawn) {
    if (nested) reply.array(2);
    reply.bulk(entry.key);
    if (draw.with_values) reply.bulk(entry.value);
  }
}

struct HashScan : Scan {
  bool no_values = false;

  static HashScan parse(Arguments& arguments) {
    bool no_values = false;
    const Scan scan = Scan::parse(arguments, [&] { return arguments.accept("NOVALUES") && (no_values = true); });
    return {scan, no_values};
  }
};

ScanPage hscan(Engine& engine, const Read<Hash>& hash, const HashScan& scan) {
  const Hash& content = hash.get();
  return scan.run([&](uint64_t cursor, ScanPage& page) {
    return content.fields().scan(cursor, [&](View field, View value) {
      if (!page.offer(field) || content.expiry_of(field) < engine.now()) return;
      page.add(field);
      if (!scan.no_values) page.add(value);
    });
  });
}

}  // namespace

void declare_field_commands(const Registry::Group& group) {
  using enum Flags;
  constexpr View pairs = "key field value [field value ...]";
  group.add<hset>(
      {"HSET", pairs, "Sets fields of a hash, and counts the new ones.", fast | grows | bookkeeping | blind});
  group.add<hmset>({"HMSET", pairs, "Sets fields of a hash.", fast | grows | bookkeeping | blind});
  group.add<hsetnx>(
      {"HSETNX", "key field value", "Sets a field unless it exists.", fast | grows | bookkeeping | blind});
  group.add<hget>({"HGET", "key field", "Gives a field's value.", fast});
  group.add<hmget>({"HMGET", "key field [field ...]", "Gives the values of several fields.", fast});
  group.add<hexists>({"HEXISTS", "key field", "Says whether a field exists.", fast | measures});
  group.add<hstrlen>({"HSTRLEN", "key field", "Gives the length of a field's value.", fast | measures});
  group.add<hdel>({"HDEL", "key field [field ...]", "Removes fields from a hash.", fast | blind});
  group.add<hincrby>(
      {"HINCRBY", "key field increment", "Adds an integer to a field's value.", fast | grows | bookkeeping});
  group.add<hincrbyfloat>(
      {"HINCRBYFLOAT", "key field increment", "Adds a number to a field's value.", fast | grows | bookkeeping});
  group.add<hlen>({"HLEN", "key", "Gives the number of fields of a hash.", fast | measures});
  group.add<hgetall>({"HGETALL", "key", "Gives all fields of a hash with their values."});
  group.add<list<&SequencedTable::Entry::key>>({"HKEYS", "key", "Gives all fields of a hash."});
  group.add<list<&SequencedTable::Entry::value>>({"HVALS", "key", "Gives all values of a hash."});
  group.add<hrandfield>({"HRANDFIELD", "key [count [WITHVALUES]]",
                         "Gives random fields. A negative count allows repeats, up to a million and 512 MiB."});
  group.add<hscan>({"HSCAN", "key cursor [MATCH pattern] [COUNT count] [NOVALUES]", "Goes through a hash in steps."});
}

}  // namespace millrace::hashes
