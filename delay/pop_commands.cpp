#include "delay/commands.h"
#include "delay/results.h"

namespace millrace::delay {
namespace {

// Unlike a list's, it makes further words a syntax error and not one of arity.
struct OptionalCount {
  static constexpr Shape shape = options_shape;
  std::optional<size_t> value;

  static OptionalCount parse(Arguments& arguments) {
    if (arguments.size() != 1) return {};
    return {arguments.take<PopCount>().value};
  }
};

/// It is logged as the removal that it is, and differs only in its event.
struct Pop : RemoveRanks {
  End from;

  View event() const { return from == End::min ? "zpopmin" : "zpopmax"; }
};

// The entries go to the reply straight from their pages, and only then are they removed.
void pop_many(Reply& reply, const Write<SortedSet>& set, End from, size_t wanted, Layout layout) {
  const Ranks ranks = set->all().part(from, 0, wanted);
  set->walk(ranks, from, open_entries(reply, ranks.count, layout));
  if (ranks.count > 0) set.emit(Pop{{ranks}, from});
}

template <End From>
void pop(Reply& reply, const Write<SortedSet>& set, OptionalCount count) {
  pop_many(reply, set, From, count.value.value_or(1), count.value ? layout_for(reply, true) : Layout::flat);
}

const Write<SortedSet>* first_ready(std::span<const Write<SortedSet>> sets) {
  const auto ready = std::ranges::find_if(sets, &Write<SortedSet>::exists);
  return ready == sets.end() ? nullptr : &*ready;
}

template <End From>
OrWait<Replied> blocking_pop(Reply& reply, const Many<Write<SortedSet>>& sets, Timeout timeout) {
  const Write<SortedSet>* set = first_ready(sets);
  if (set == nullptr) return Wait{sets, timeout};
  const Ranks rank = set->get().all().part(From, 0, 1);
  const Entry entry = set->get().at(rank.first);
  reply.tuple(set->name(), entry.member, entry.score);
  set->emit(Pop{{rank}, From});
  return Replied{};
}

void pop_named(Reply& reply, const Write<SortedSet>& set, End from, size_t wanted) {
  reply.array(2);
  reply.bulk(set.name());
  pop_many(reply, set, from, wanted, Layout::pairs);
}

void zmpop(Reply& reply, const Counted<Write<SortedSet>>& sets, End from, MultiPopCount count) {
  const Write<SortedSet>* set = first_ready(sets);
  set ? pop_named(reply, *set, from, count.value) : reply.null_array();
}

OrWait<Replied> bzmpop(Reply& reply, Timeout timeout, const Counted<Write<SortedSet>>& sets, End from,
                       MultiPopCount count) {
  const Write<SortedSet>* set = first_ready(sets);
  if (set == nullptr) return Wait{sets, timeout};
  pop_named(reply, *set, from, count.value);
  return Replied{};
}

}  // namespace

void declare_pop_commands(const Registry::Group& group) {
  using enum Flags;
  group.add<pop<End::min>>({"ZPOPMIN", "key [count]", "Takes the members with the lowest scores.", fast | takes});
  group.add<pop<End::max>>({"ZPOPMAX", "key [count]", "Takes the members with the highest scores.", fast | takes});
  group.add<blocking_pop<End::min>>({"BZPOPMIN", "key [key ...] timeout",
                                     "Takes the lowest member of the first sorted set that has one, or waits.",
                                     fast | takes});
  group.add<blocking_pop<End::max>>({"BZPOPMAX", "key [key ...] timeout",
                                     "Takes the highest member of the first sorted set that has one, or waits.",
                                     fast | takes});
  group.add<zmpop>({"ZMPOP", "numkeys key [key ...] MIN|MAX [COUNT count]",
                    "Takes members from the first sorted set that has any.", takes});
  group.add<bzmpop>({"BZMPOP", "timeout numkeys key [key ...] MIN|MAX [COUNT count]",
                     "Takes members from the first sorted set that has any, or waits.", takes});
}

}  // namespace millrace::delay
