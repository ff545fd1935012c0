#include "delay/commands.h"
#include "delay/range.h"
#include "delay/results.h"

namespace millrace::delay {
namespace {

/// What a command's name says about its range.
struct Form {
  By by = By::rank;
  End from = End::min;
  bool flexible = false;  // Options may change those two.
  bool stores = false;
};

struct Options : Form {
  bool with_scores = false;
  int64_t offset = 0;
  int64_t limit = -1;

  void take_one(Arguments& arguments) {
    if (!stores && arguments.accept("WITHSCORES")) {
      with_scores = true;
    } else if (arguments.size() > 2 && arguments.accept("LIMIT")) {
      offset = arguments.take<int64_t>();
      limit = arguments.take<int64_t>();
    } else if (flexible && from == End::min && arguments.accept("REV")) {
      from = End::max;
    } else if (flexible && by == By::rank && arguments.accept("BYSCORE")) {
      by = By::score;
    } else if (flexible && by == By::rank && arguments.accept("BYLEX")) {
      by = By::lex;
    } else {
      refuse_syntax();
    }
  }
};

struct Query {
  static constexpr Shape shape{.words = 2, .variable = true};
  Options options;
  Range range;

  static Query parse(Arguments& arguments, Form form) {
    const Words bounds = arguments.take_words(2);
    Options options{form};
    while (!arguments.empty()) options.take_one(arguments);
    if (options.by == By::rank && options.limit != -1) {
      refuse("ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX");
    }
    if (options.by == By::lex && options.with_scores) {
      refuse("ERR syntax error, WITHSCORES not supported in combination with BYLEX");
    }
    return {options, {options.by, bounds[0], bounds[1], options.from}};
  }

  Ranks within(const SortedSet& set) const {
    const Ranks ranks = range.within(set);
    if (options.by == By::rank) return ranks;
    // As unsigned numbers, a negative offset skips everything and a negative limit is none.
    return ranks.part(options.from, static_cast<size_t>(options.offset), static_cast<size_t>(options.limit));
  }
};

template <Form TheForm>
struct QueryIn : Query {
  static QueryIn parse(Arguments& arguments) { return {Query::parse(arguments, TheForm)}; }
};

template <By Kind>
struct RangeBy : Range {
  static constexpr Shape shape{.words = 2};

  static RangeBy parse(Arguments& arguments) { return {{Kind, arguments.take(), arguments.take(), End::min}}; }
};

void send_range(Reply& reply, const SortedSet& set, const Query& query) {
  const Ranks ranks = query.within(set);
  set.walk(ranks, query.options.from, open_entries(reply, ranks.count, layout_for(reply, query.options.with_scores)));
}

template <Form TheForm>
void range(Reply& reply, const Read<SortedSet>& set, const QueryIn<TheForm>& query) {
  send_range(reply, set.get(), query);
}

size_t zrangestore(const Write<SortedSet>& destination, const Read<SortedSet>& source,
                   const QueryIn<Form{.flexible = true, .stores = true}>& query) {
  const SortedSet copy = source.get();  // NOLINT(performance-unnecessary-copy-initialization): see `overwrite`.
  const Ranks ranks = query.within(copy);
  copy.walk(ranks, End::min, overwrite(destination, ranks.count));
  return ranks.count;
}

template <By Kind>
size_t count(const Read<SortedSet>& set, const RangeBy<Kind>& range) {
  return range.within(set.get()).count;
}

template <By Kind>
size_t remove_range(const Write<SortedSet>& set, const RangeBy<Kind>& range) {
  const Ranks ranks = range.within(set.get());
  if (ranks.count > 0) set.emit(RemoveRanks{ranks});
  return ranks.count;
}

}  // namespace

void declare_range_commands(const Registry::Group& group) {
  using enum Flags;
  group.add<range<Form{.flexible = true}>>({"ZRANGE",
                                            "key start stop [BYSCORE|BYLEX] [REV] [LIMIT offset count] [WITHSCORES]",
                                            "Gives the members in a range of ranks, scores or bytes."});
  group.add<range<Form{By::rank, End::max}>>(
      {"ZREVRANGE", "key start stop [WITHSCORES]", "Gives the members in a range of ranks, highest first."});
  group.add<range<Form{By::score, End::min}>>(
      {"ZRANGEBYSCORE", "key min max [WITHSCORES] [LIMIT offset count]", "Gives the members in a range of scores."});
  group.add<range<Form{By::score, End::max}>>({"ZREVRANGEBYSCORE", "key max min [WITHSCORES] [LIMIT offset count]",
                                               "Gives the members in a range of scores, highest first."});
  group.add<range<Form{By::lex, End::min}>>(
      {"ZRANGEBYLEX", "key min max [LIMIT offset count]", "Gives the members in a range of bytes."});
  group.add<range<Form{By::lex, End::max}>>(
      {"ZREVRANGEBYLEX", "key max min [LIMIT offset count]", "Gives the members in a range of bytes, highest first."});
  group.add<zrangestore>({"ZRANGESTORE", "destination source start stop [BYSCORE|BYLEX] [REV] [LIMIT offset count]",
                          "Stores a range of one sorted set as another.", grows | blind, "zrangestore"});
  group.add<count<By::score>>({"ZCOUNT", "key min max", "Counts the members in a range of scores.", fast});
  group.add<count<By::lex>>({"ZLEXCOUNT", "key min max", "Counts the members in a range of bytes.", fast});
  group.add<remove_range<By::rank>>(
      {"ZREMRANGEBYRANK", "key start stop", "Removes the members in a range of ranks.", blind, "zremrangebyrank"});
  group.add<remove_range<By::score>>(
      {"ZREMRANGEBYSCORE", "key min max", "Removes the members in a range of scores.", blind, "zremrangebyscore"});
  group.add<remove_range<By::lex>>(
      {"ZREMRANGEBYLEX", "key min max", "Removes the members in a range of bytes.", blind, "zremrangebylex"});
}

}  // namespace millrace::delay
