#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include <cmath>

#include "broker/engine/engine.h"
#include "broker/keyspace/elements.h"
#include "delay/commands.h"
#include "delay/results.h"

namespace millrace::delay {
namespace {

/// A sorted set or a plain one. It is a copy, so that a result can be stored onto one of its inputs.
class Source {
 public:
  using Key = ReadAny;

  Source(const Registry& registry, const Key& key, size_t position) : position_{position} {
    if (!key.exists()) return;
    elements_ = registry.facet<Elements>(key.value()->type());
    if (elements_ == nullptr || elements_->score_of == nullptr) refuse_wrong_type();
    key.touch();
    value_ = Ref{static_cast<Value*>(key.value()->clone())};
  }

  size_t size() const { return value_ ? elements_->size(*value_) : 0; }
  std::optional<double> score_of(View member) const {
    return value_ ? elements_->score_of(*value_, member) : std::nullopt;
  }
  /// Goes on while `visit` returns true.
  void walk(auto visit) const {
    if (value_) elements_->walk(*value_, {}, [&](View member, double score) { return visit(Entry{score, member}); });
  }

  /// Smallest first, and then as the request has them.
  std::pair<size_t, size_t> precedence() const { return {size(), position_}; }

  double weight = 1;

 private:
  Ref<Value> value_;  // Null for a missing key.
  const Elements* elements_ = nullptr;
  size_t position_;
};

struct Inputs {
  static constexpr Shape shape = Counted<Source::Key>::shape;
  std::vector<Source::Key> keys;
  Words options;  // Redis checks the keys' types first, so these are parsed later.

  static Inputs parse(Arguments& arguments) {
    if (to_integer(arguments.peek()) < 1) {
      refuse(fmt::format("ERR at least 1 input key is needed for '{}' command", arguments.call().command.id));
    }
    const auto keys = arguments.take<Counted<Source::Key>>();
    return {{keys.begin(), keys.end()}, arguments.take<Words>()};
  }
};

enum class Operation : uint8_t { unite, intersect, subtract };
enum class Product : uint8_t { reply, stored, count };
enum class Aggregate : uint8_t { sum, min, max, count };
constexpr std::array<View, 4> keywords(Aggregate /*unused*/) { return {"SUM", "MIN", "MAX", "COUNT"}; }

struct SeededHash {
  size_t operator()(View member) const { return hash_bytes(member, table_seed); }
};

// Infinity times zero, or less infinity, counts as zero.
double or_zero(double score) { return std::isnan(score) ? 0 : score; }

class Combination {
 public:
  Combination(Call& call, const Inputs& inputs, Operation operation, Product product) : operation_{operation} {
    for (const Source::Key& key : inputs.keys) sources_.emplace_back(call.engine.registry(), key, sources_.size());
    for (Arguments arguments{call, inputs.options}; !arguments.empty();) take_option(arguments, product);
    // The smallest bounds an intersection, and in this order sums round as they do in Redis.
    if (operation != Operation::subtract) std::ranges::sort(sources_, {}, &Source::precedence);
  }

  bool with_scores() const { return with_scores_; }

  /// In order. They point into this object.
  std::vector<Entry> entries() const {
    std::vector<Entry> result = operation_ == Operation::unite ? unite() : filter_first();
    std::ranges::sort(result, std::less{});
    return result;
  }

  size_t count_common() const {
    size_t count = 0;
    sources_.front().walk([&](Entry entry) {
      count += common_score(entry).has_value();
      return limit_ == 0 || count < limit_;
    });
    return count;
  }

 private:
  void take_option(Arguments& arguments, Product product) {
    const bool weighs = operation_ != Operation::subtract && product != Product::count;
    if (weighs && arguments.size() > sources_.size() && arguments.accept("WEIGHTS")) {
      for (Source& source : sources_) {
        const auto weight = parse_double(arguments.take());
        if (!weight) refuse("ERR weight value is not a float");
        source.weight = *weight;
      }
    } else if (weighs && arguments.accept("AGGREGATE")) {
      aggregate_ = arguments.take<Aggregate>();
    } else if (product == Product::reply && arguments.accept("WITHSCORES")) {
      with_scores_ = true;
    } else if (product == Product::count && arguments.accept("LIMIT")) {
      limit_ = arguments.take<AtLeast<0, "ERR LIMIT can't be negative">>().value;
    } else {
      refuse_syntax();
    }
  }

  double weigh(const Source& source, double score) const {
    return aggregate_ == Aggregate::count ? source.weight : source.weight * score;
  }

  double merge(double total, double score) const {
    if (aggregate_ == Aggregate::min) return std::min(total, score);
    if (aggregate_ == Aggregate::max) return std::max(total, score);
    return or_zero(total + score);
  }

  std::span<const Source> others() const { return std::span{sources_}.subspan(1); }

  // For an entry of the first source, if all the others have its member too.
  std::optional<double> common_score(Entry entry) const {
    double total = or_zero(weigh(sources_.front(), entry.score));
    for (const Source& source : others()) {
      const auto score = source.score_of(entry.member);
      if (!score) return std::nullopt;
      total = merge(total, weigh(source, *score));
    }
    return total;
  }

  // The same, if none of the others has.
  std::optional<double> own_score(Entry entry) const {
    const auto has_it = [&](const Source& source) { return source.score_of(entry.member).has_value(); };
    return std::ranges::any_of(others(), has_it) ? std::nullopt : std::optional{entry.score};
  }

  std::vector<Entry> filter_first() const {
    std::vector<Entry> result;
    sources_.front().walk([&](Entry entry) {
      const auto score = operation_ == Operation::intersect ? common_score(entry) : own_score(entry);
      if (score) result.push_back({*score, entry.member});
      return true;
    });
    return result;
  }

  std::vector<Entry> unite() const {
    absl::flat_hash_map<View, double, SeededHash> totals;
    totals.reserve(sources_.back().size());
    for (const Source& source : sources_) {
      source.walk([&](Entry entry) {
        const double score = or_zero(weigh(source, entry.score));
        const auto [total, added] = totals.try_emplace(entry.member, score);
        if (!added) total->second = merge(total->second, score);
        return true;
      });
    }
    std::vector<Entry> result;
    result.reserve(totals.size());
    for (const auto& [member, score] : totals) result.push_back({score, member});
    return result;
  }

  Operation operation_;
  std::vector<Source> sources_;
  Aggregate aggregate_ = Aggregate::sum;
  bool with_scores_ = false;
  size_t limit_ = 0;
};

template <Operation Kind>
void combine(Call& call, const Inputs& inputs) {
  const Combination combination{call, inputs, Kind, Product::reply};
  const auto entries = combination.entries();
  const Layout layout = layout_for(call.reply, combination.with_scores());
  std::ranges::for_each(entries, open_entries(call.reply, entries.size(), layout));
}

template <Operation Kind>
size_t store(Call& call, const Write<SortedSet>& destination, const Inputs& inputs) {
  const Combination combination{call, inputs, Kind, Product::stored};
  const auto entries = combination.entries();
  std::ranges::for_each(entries, overwrite(destination, entries.size()));
  return entries.size();
}

size_t zintercard(Call& call, const Inputs& inputs) {
  return Combination{call, inputs, Operation::intersect, Product::count}.count_common();
}

}  // namespace

void declare_combine_commands(const Registry::Group& group) {
  using enum Flags;
  using enum Operation;
  constexpr View weighed = "numkeys key [key ...] [WEIGHTS weight ...] [AGGREGATE SUM|MIN|MAX|COUNT] [WITHSCORES]";
  constexpr View stored = "destination numkeys key [key ...] [WEIGHTS weight ...] [AGGREGATE SUM|MIN|MAX|COUNT]";
  group.add<combine<unite>>({"ZUNION", weighed, "Gives the union of sorted sets."});
  group.add<combine<intersect>>({"ZINTER", weighed, "Gives the intersection of sorted sets."});
  group.add<combine<subtract>>(
      {"ZDIFF", "numkeys key [key ...] [WITHSCORES]", "Gives the members that only the first sorted set has."});
  group.add<store<unite>>({"ZUNIONSTORE", stored, "Stores the union of sorted sets.", grows | blind, "zunionstore"});
  group.add<store<intersect>>(
      {"ZINTERSTORE", stored, "Stores the intersection of sorted sets.", grows | blind, "zinterstore"});
  group.add<store<subtract>>({"ZDIFFSTORE", "destination numkeys key [key ...]",
                              "Stores the members that only the first sorted set has.", grows | blind, "zdiffstore"});
  group.add<zintercard>(
      {"ZINTERCARD", "numkeys key [key ...] [LIMIT limit]", "Counts the members that sorted sets have in common."});
}

}  // namespace millrace::delay
