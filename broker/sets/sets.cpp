#include "broker/sets/sets.h"

#include "broker/commands/draw.h"
#include "broker/commands/scan.h"
#include "broker/engine/engine.h"
#include "broker/keyspace/elements.h"
#include "broker/sets/effects.h"

namespace millrace::sets {
namespace {

void send_members(Reply& reply, const Set& set) {
  reply.set(set.size());
  set.for_each([&](View member) { reply.bulk(member); });
}

size_t sadd(const Write<Set>& set, Words members) {
  const size_t before = set->size();
  for (const View member : members) {
    if (!set->contains(member)) set.emit(Add{member});
  }
  return set->size() - before;
}

size_t srem(const Write<Set>& set, Words members) {
  const size_t before = set->size();
  for (const View member : members) {
    if (set->contains(member)) set.emit(Remove{member});
  }
  return before - set->size();
}

bool smove(const Write<Set>& source, const Write<Set>& destination, View member) {
  if (source.value() == nullptr) return false;
  destination.check_type();
  if (!source->contains(member)) return false;
  if (source.name() == destination.name()) return true;
  source.emit(Remove{member});
  sadd(destination, {&member, 1});
  return true;
}

size_t scard(const Read<Set>& set) { return set->size(); }

bool sismember(const Read<Set>& set, View member) { return set->contains(member); }

void smismember(Reply& reply, const Read<Set>& set, Words members) {
  set.check_type();
  reply.array(members.size());
  for (const View member : members) reply.send(set->contains(member));
}

void smembers(Reply& reply, const Read<Set>& set) { send_members(reply, set.get()); }

ScanPage sscan(const Read<Set>& set, const Scan& scan) {
  return scan.run([&](uint64_t cursor, ScanPage& page) {
    return set->scan(cursor, [&](View member) {
      if (page.offer(member)) page.add(member);
    });
  });
}

void srandmember(Reply& reply, Engine& engine, const Read<Set>& set, Draw draw) {
  if (draw.bare) {
    set.exists() ? reply.bulk(set->members().sample(engine.random()).key) : reply.null();
  } else if (!draw.repeats && draw.count >= set->size()) {
    reply.array(set->size());
    set->for_each([&](View member) { reply.bulk(member); });
  } else {
    const auto drawn = draw_entries(set->members(), draw, engine.random());
    reply.array(drawn.size());
    for (const auto& entry : drawn) reply.bulk(entry.key);
  }
}

struct PopRequest {
  static constexpr Shape shape = options_shape;
  std::optional<size_t> count;

  static PopRequest parse(Arguments& arguments) {
    if (arguments.size() > 1) refuse_syntax();
    return {arguments.empty() ? std::nullopt : std::optional{arguments.take<PopCount>().value}};
  }
};

void spop(Reply& reply, Engine& engine, const Write<Set>& set, PopRequest request) {
  const auto pop_one = [&] {
    const Bytes member{set->members().sample(engine.random()).key};
    reply.bulk(member);
    set.emit(Remove{member});
  };
  if (!request.count) {
    set.exists() ? pop_one() : reply.null();
  } else if (*request.count >= set->size()) {
    send_members(reply, set.get());
    if (set.exists()) set.emit(RemoveAll{});
  } else {
    reply.set(*request.count);
    for (size_t i = 0; i < *request.count; ++i) pop_one();
  }
}

using Keys = std::span<const Read<Set>>;

Set unite(Keys keys) {
  Set result = keys.front().get();
  for (const Read<Set>& key : keys.subspan(1)) key->for_each([&](View member) { result.add(member); });
  return result;
}

// Each step goes through the smaller side, so that many small sets taken from a large one cost only their own sizes.
Set subtract(Keys keys) {
  Set result = keys.front().get();
  for (const Read<Set>& key : keys.subspan(1)) {
    const Set& other = key.get();
    const Set smaller = other.size() < result.size() ? other : result;
    smaller.for_each([&](View member) {
      if (other.contains(member)) result.erase(member);
    });
  }
  return result;
}

// Visits the members that all the sets have, while `visit` returns true.
void walk_common(Keys keys, absl::FunctionRef<bool(View)> visit) {
  std::vector<const Set*> sets;
  for (const Read<Set>& key : keys) sets.push_back(&key.get());
  std::iter_swap(sets.begin(), std::ranges::min_element(sets, {}, &Set::size));
  sets.front()->walk([&](View member) {
    const auto has_it = [&](const Set* set) { return set->contains(member); };
    return !std::all_of(sets.begin() + 1, sets.end(), has_it) || visit(member);
  });
}

Set intersect(Keys keys) {
  Set result;
  walk_common(keys, [&](View member) { return result.add(member); });
  return result;
}

template <Set (*Operation)(Keys)>
void combine(Reply& reply, const Many<Read<Set>>& keys) {
  send_members(reply, Operation(keys));
}

template <Set (*Operation)(Keys)>
size_t store(const Write<Set>& destination, const Many<Read<Set>>& keys) {
  const Set result = Operation(keys);
  if (result.size() > 0) {
    destination.overwrite();
    result.for_each([&](View member) { destination.emit(Add{member}); });
  } else if (destination.value() != nullptr) {
    destination.whole().emit(DropKey{});
  }
  return result.size();
}

struct CountRequest {
  static constexpr Shape shape = Counted<Read<Set>>::shape;
  Counted<Read<Set>> keys;
  size_t limit = 0;

  static CountRequest parse(Arguments& arguments) {
    if (parse_integer(arguments.peek()) >= std::ssize(arguments)) {
      refuse("ERR Number of keys can't be greater than number of args");
    }
    CountRequest request{arguments.take<Counted<Read<Set>>>()};
    while (arguments.accept("LIMIT")) request.limit = arguments.take<AtLeast<0, "ERR LIMIT can't be negative">>().value;
    return request;
  }
};

size_t sintercard(const CountRequest& request) {
  size_t count = 0;
  walk_common(request.keys, [&](View /*member*/) { return ++count != request.limit; });
  return count;
}

constexpr Elements elements{
    .size = [](const Value& value) { return content_of<Set>(value).size(); },
    .walk =
        [](const Value& value, Elements::Start start, Elements::Visitor visit) {
          size_t seen = 0;
          content_of<Set>(value).walk([&](View member) { return seen++ < start.skipped || visit(member, 1); });
        },
    .score_of = [](const Value& value,
                   View member) { return content_of<Set>(value).contains(member) ? std::optional{1.0} : std::nullopt; },
    .is_ordered = false};

}  // namespace

void register_sets(Registry& registry) {
  using enum Flags;
  registry.add_type<Set, Add, Remove, RemoveAll>();
  add_facets(registry);
  registry.add_facet(type_of<Set>, elements);

  const Registry::Group group = registry.group("set");
  constexpr View members = "key member [member ...]";
  group.add<sadd>({"SADD", members, "Adds members to a set.", fast | grows | bookkeeping | blind});
  group.add<srem>({"SREM", members, "Removes members from a set.", fast | blind});
  group.add<smove>({"SMOVE", "source destination member", "Moves a member between sets.", fast | moves});
  group.add<scard>({"SCARD", "key", "Gives the number of members of a set.", fast | measures});
  group.add<sismember>({"SISMEMBER", "key member", "Says whether a set has a member.", fast | measures});
  group.add<smismember>({"SMISMEMBER", members, "Says whether a set has each of several members.", fast});
  group.add<smembers>({"SMEMBERS", "key", "Gives all members of a set."});
  group.add<sscan>({"SSCAN", "key cursor [MATCH pattern] [COUNT count]", "Goes through a set in steps."});
  group.add<srandmember>({"SRANDMEMBER", "key [count]",
                          "Gives random members. A negative count allows repeats, up to a million and 512 MiB."});
  group.add<spop>({"SPOP", "key [count]", "Removes and gives random members.", fast | takes, "spop"});

  constexpr View inputs = "key [key ...]";
  constexpr View stored = "destination key [key ...]";
  group.add<combine<unite>>({"SUNION", inputs, "Gives the union of sets."});
  group.add<combine<intersect>>({"SINTER", inputs, "Gives the intersection of sets."});
  group.add<combine<subtract>>({"SDIFF", inputs, "Gives the members that only the first set has."});
  group.add<store<unite>>({"SUNIONSTORE", stored, "Stores the union of sets.", grows | blind, "sunionstore"});
  group.add<store<intersect>>(
      {"SINTERSTORE", stored, "Stores the intersection of sets.", grows | blind, "sinterstore"});
  group.add<store<subtract>>(
      {"SDIFFSTORE", stored, "Stores the members that only the first set has.", grows | blind, "sdiffstore"});
  group.add<sintercard>(
      {"SINTERCARD", "numkeys key [key ...] [LIMIT limit]", "Counts the members that sets have in common."});
}

}  // namespace millrace::sets
