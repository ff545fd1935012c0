#include <cmath>

#include "broker/commands/draw.h"
#include "broker/commands/scan.h"
#include "broker/engine/engine.h"
#include "broker/limits/demand.h"
#include "delay/commands.h"
#include "delay/results.h"

namespace millrace::delay {
namespace {

constexpr View increment_event = "zincr";

struct Additions {
  static constexpr Shape shape{.words = 2, .variable = true};
  bool increment = false;
  bool only_new = false;
  bool only_existing = false;
  bool only_greater = false;
  bool only_less = false;
  bool count_changed = false;
  absl::InlinedVector<Entry, 16> entries;

  static Additions parse(Arguments& arguments, bool increment = false) {
    Additions additions;
    additions.increment = increment;
    while (additions.accept_option(arguments)) continue;
    additions.check(arguments.size());
    while (!arguments.empty()) additions.entries.push_back({arguments.take<double>(), arguments.take()});
    return additions;
  }

  bool accept_option(Arguments& arguments) {
    const auto accept = [&](View keyword, bool& option) { return arguments.accept(keyword) && (option = true); };
    return accept("NX", only_new) || accept("XX", only_existing) || accept("GT", only_greater) ||
           accept("LT", only_less) || accept("CH", count_changed) || accept("INCR", increment);
  }

  void check(size_t words) const {
    if (words == 0 || words % 2 != 0) refuse_syntax();
    if (only_new && only_existing) refuse("ERR XX and NX options at the same time are not compatible");
    if (int{only_new} + int{only_greater} + int{only_less} > 1) {
      refuse("ERR GT, LT, and/or NX options at the same time are not compatible");
    }
    if (increment && words > 2) refuse("ERR INCR option supports a single increment-element pair");
  }
};

struct Increment : Additions {
  static constexpr Shape shape{.words = 2};

  static Increment parse(Arguments& arguments) { return {Additions::parse(arguments, true)}; }
};

enum class Outcome : uint8_t { declined, unchanged, changed, added };

// Leaves the member's resulting score in `entry`.
Outcome add_one(const Write<SortedSet>& set, Entry& entry, const Additions& options) {
  const auto old = set->score_of(entry.member);
  if (old ? options.only_new : options.only_existing) return Outcome::declined;
  if (!old) {
    set.emit(Add{entry});
    return Outcome::added;
  }
  if (options.increment) entry.score += *old;
  if (std::isnan(entry.score)) refuse("ERR resulting score is not a number (NaN)");
  if ((options.only_greater && entry.score <= *old) || (options.only_less && entry.score >= *old)) {
    return Outcome::declined;
  }
  if (entry.score == *old) return Outcome::unchanged;
  set.emit(Rescore{entry});
  return Outcome::changed;
}

std::optional<double> increment(const Write<SortedSet>& set, const Additions& options) {
  Entry entry = options.entries.front();
  if (add_one(set, entry, options) == Outcome::declined) return std::nullopt;
  return entry.score;
}

void zadd(Call& call, Reply& reply, const Write<SortedSet>& set, const Additions& additions) {
  if (additions.increment) {
    call.keyspace.events().begin_command(increment_event);
    reply.send(increment(set, additions));
    return;
  }
  const Outcome least_counted = additions.count_changed ? Outcome::changed : Outcome::added;
  size_t count = 0;
  for (Entry entry : additions.entries) count += add_one(set, entry, additions) >= least_counted;
  reply.send(count);
}

std::optional<double> zincrby(const Write<SortedSet>& set, const Increment& options) { return increment(set, options); }

template <class Options>
void additions_demand(Demand& demand, const Write<SortedSet>& set, const Options& options) {
  if (options.only_existing) return;
  for (const Entry& entry : options.entries) {
    if (!set->score_of(entry.member)) demand.add_once(entry.member, entry.member.size());
  }
}

size_t zrem(const Write<SortedSet>& set, Words members) {
  const size_t before = set->size();
  for (const View member : members) {
    if (set->score_of(member)) set.emit(Remove{member});
  }
  return before - set->size();
}

size_t zcard(const Read<SortedSet>& set) { return set->size(); }

std::optional<double> zscore(const Read<SortedSet>& set, View member) { return set->score_of(member); }

void zmscore(Reply& reply, const Read<SortedSet>& set, Words members) {
  set.check_type();
  reply.array(members.size());
  for (const View member : members) reply.send(set->score_of(member));
}

enum class RankOption : uint8_t { with_score };
constexpr std::array<View, 1> keywords(RankOption /*unused*/) { return {"WITHSCORE"}; }

template <End From>
void zrank(Reply& reply, const Read<SortedSet>& set, View member, std::optional<RankOption> with_score) {
  const auto score = set->score_of(member);
  if (!score) {
    with_score ? reply.null_array() : reply.null();
    return;
  }
  const size_t below = set->rank_of({*score, member});
  const size_t rank = From == End::min ? below : set->size() - 1 - below;
  with_score ? reply.tuple(rank, *score) : reply.send(rank);
}

std::vector<Entry> draw_entries(const SortedSet& set, const Draw& draw, Random& random) {
  if (draw.repeats)
    return draw_with_repeats(
        draw.count, [&] { return set.at(random.below(set.size())); }, [](Entry entry) { return entry.member.size(); });
  std::vector<Entry> drawn;
  for (const size_t rank : draw_distinct_ranks(draw.count, set.size(), random)) drawn.push_back(set.at(rank));
  return drawn;
}

void zrandmember(Reply& reply, Engine& engine, const Read<SortedSet>& set, DrawWith<"WITHSCORES"> draw) {
  if (!set.exists()) {
    draw.bare ? reply.null() : reply.array(0);
  } else if (draw.bare) {
    reply.bulk(set->at(engine.random().below(set->size())).member);
  } else {
    const auto drawn = draw_entries(set.get(), draw, engine.random());
    std::ranges::for_each(drawn, open_entries(reply, drawn.size(), layout_for(reply, draw.with_values)));
  }
}

ScanPage zscan(const Read<SortedSet>& set, const Scan& scan) {
  return scan.run([&](uint64_t cursor, ScanPage& page) {
    return set->scan(cursor, [&](Entry entry) {
      if (!page.offer(entry.member)) return;
      page.add(entry.member);
      page.add(DoubleText{entry.score}.view());
    });
  });
}

}  // namespace

void declare_member_commands(const Registry::Group& group) {
  using enum Flags;
  group.add<zadd, additions_demand<Additions>>(
      {"ZADD", "key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]",
       "Adds members to a sorted set, or changes their scores.", fast | grows | bookkeeping | blind, "zadd"});
  group.add<zincrby, additions_demand<Increment>>(
      {"ZINCRBY", "key increment member", "Adds to a member's score.", fast | grows | bookkeeping, increment_event});
  group.add<zrem>(
      {"ZREM", "key member [member ...]", "Removes members from a sorted set.", fast | takes | unschedules | blind});
  group.add<zcard>({"ZCARD", "key", "Gives the number of members of a sorted set.", fast | measures});
  group.add<zscore>({"ZSCORE", "key member", "Gives a member's score.", fast});
  group.add<zmscore>({"ZMSCORE", "key member [member ...]", "Gives the scores of several members.", fast});
  group.add<zrank<End::min>>({"ZRANK", "key member [WITHSCORE]", "Gives a member's rank from the lowest.", fast});
  group.add<zrank<End::max>>({"ZREVRANK", "key member [WITHSCORE]", "Gives a member's rank from the highest.", fast});
  group.add<zrandmember>({"ZRANDMEMBER", "key [count [WITHSCORES]]",
                          "Gives random members. A negative count allows repeats, up to a million and 512 MiB."});
  group.add<zscan>({"ZSCAN", "key cursor [MATCH pattern] [COUNT count]", "Goes through a sorted set in steps."});
}

}  // namespace millrace::delay
