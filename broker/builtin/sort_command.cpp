#include "broker/builtin/commands.h"
#include "broker/engine/engine.h"
#include "broker/hashes/hash.h"
#include "broker/keyspace/elements.h"
#include "broker/strings/string.h"

namespace millrace::builtin {
namespace {

/// Names a string, or with `->` a field of a hash, by putting an element in the place of the first `*`.
class Pattern {
 public:
  explicit Pattern(View text) : text_{text}, star_{text.find('*')} {}

  static Pattern take(Arguments& arguments, View option) {
    const Pattern pattern{arguments.take()};
    if (auto* uses = arguments.call().inspected; uses && !pattern.is_constant())
      uses->push_back({option, nullptr, false, Need::every_key});
    return pattern;
  }

  bool is_constant() const { return star_ == View::npos; }

  /// Routing does not see the keys that it names, so a hash tag before the `*` must keep them in the slot of `key`.
  void require_slot_of(View key, View option) const {
    const View start = text_.substr(0, star_);
    if (is_constant() || (!hash_tag_of(start).empty() && hash_slot_of(start) == hash_slot_of(key))) return;
    refuse("ERR " + Bytes{option} +
           " option of SORT denied in Cluster mode when keys formed by the pattern may be in different slots.");
  }

  std::optional<Bytes> look_up(Call& call, View element) const {
    if (text_ == "#") return Bytes{element};
    if (is_constant()) return std::nullopt;
    const View rest = text_.substr(star_ + 1);
    const size_t arrow = rest.find("->");
    const View field = arrow == View::npos ? View{} : rest.substr(arrow + 2);
    Bytes name{text_.substr(0, star_)};
    name.append(element).append(field.empty() ? rest : rest.substr(0, arrow));

    const ReadAny key{call.keyspace, call.db, name};
    if (!key.exists()) return std::nullopt;
    key.touch();
    return field.empty() ? string_in(*key.value()) : field_in(*key.value(), field, call.engine.now());
  }

 private:
  static std::optional<Bytes> string_in(const Value& value) {
    if (&value.type() != &type_of<strings::String>) return std::nullopt;
    Bytes spare;
    return Bytes{content_of<strings::String>(value).view(spare)};
  }

  static std::optional<Bytes> field_in(const Value& value, View field, Millis now) {
    if (&value.type() != &type_of<hashes::Hash>) return std::nullopt;
    const auto& hash = content_of<hashes::Hash>(value);
    return hash.expiry_of(field) < now ? std::nullopt : std::optional<Bytes>{hash.find(field)};
  }

  View text_;
  size_t star_;
};

struct Options {
  std::optional<Pattern> by;
  bool unsorted = false;
  bool alpha = false;
  bool descending = false;
  size_t offset = 0;
  size_t count = SIZE_MAX;
  std::vector<Pattern> gets;
  std::optional<WriteAny> destination;

  static Options parse(Arguments& arguments, bool may_store) {
    Options options;
    std::optional<View> destination;
    while (!arguments.empty()) {
      if (may_store && arguments.accept("STORE")) {
        destination = arguments.take();
      } else {
        options.take_option(arguments);
      }
    }
    // Only the last one counts as a key of the command.
    if (destination) options.destination = Arguments{arguments.call(), {&*destination, 1}}.take<WriteAny>();
    if (options.gets.empty()) options.gets.emplace_back("#");
    return options;
  }

  void take_option(Arguments& arguments) {
    if (arguments.accept("ASC")) {
      descending = false;
    } else if (arguments.accept("DESC")) {
      descending = true;
    } else if (arguments.accept("ALPHA")) {
      alpha = true;
    } else if (arguments.size() > 2 && arguments.accept("LIMIT")) {
      offset = std::max<int64_t>(arguments.take<int64_t>(), 0);
      const auto wanted = arguments.take<int64_t>();
      count = wanted < 0 ? SIZE_MAX : wanted;
    } else if (arguments.accept("BY")) {
      by = Pattern::take(arguments, "BY");
      unsorted = unsorted || by->is_constant();
    } else if (arguments.accept("GET")) {
      gets.push_back(Pattern::take(arguments, "GET"));
    } else {
      refuse_syntax();
    }
  }
};

template <bool MayStore>
struct Request : Options {
  static constexpr Shape shape{
      .words = 0, .variable = true, .access = MayStore ? Access::write : Access::read, .movable = true};

  static Request parse(Arguments& arguments) { return {Options::parse(arguments, MayStore)}; }
};

double to_weight(View text) {
  const auto weight = parse_double(text);
  if (!weight) refuse("ERR One or more scores can't be converted into double");
  return *weight;
}

/// The elements that LIMIT leaves, in order of `weigh`. Those of equal weight stay as they were.
template <class Weigh>
std::vector<View> rank(std::span<const View> elements, const Options& options, Weigh weigh) {
  std::vector<std::pair<std::invoke_result_t<Weigh, View>, size_t>> weighed;
  weighed.reserve(elements.size());
  for (const View element : elements) weighed.emplace_back(weigh(element), weighed.size());

  const auto before = [&](const auto& left, const auto& right) {
    if (left.first == right.first) return left.second < right.second;
    return (left.first < right.first) != options.descending;
  };
  const size_t first = std::min(options.offset, weighed.size());
  const size_t end = first + std::min(options.count, weighed.size() - first);
  std::nth_element(weighed.begin(), weighed.begin() + static_cast<ptrdiff_t>(end), weighed.end(), before);
  weighed.resize(end);
  std::ranges::sort(weighed, before);

  std::vector<View> ranked;
  for (size_t i = first; i < end; ++i) ranked.push_back(elements[weighed[i].second]);
  return ranked;
}

std::vector<View> select(Call& call, const ReadAny& key, const Options& options) {
  if (!key.exists()) return {};
  const auto* facet = call.engine.registry().facet<Elements>(key.value()->type());
  if (facet == nullptr) refuse_wrong_type();
  key.touch();
  const auto gather = [&](Elements::Start start, size_t count) {
    std::vector<View> elements;
    if (count == 0) return elements;
    facet->walk(*key.value(), start, [&](View element, double /*score*/) {
      elements.push_back(element);
      return elements.size() < count;
    });
    return elements;
  };

  const bool is_script = call.origin == Origin::script;
  // What is stored, or seen by a script, does not depend on the order that a set happens to have.
  const bool needs_order = !facet->is_ordered && (options.destination || is_script);
  if (options.unsorted && !needs_order) return gather({options.offset, options.descending}, options.count);

  const std::vector<View> elements = gather({}, SIZE_MAX);
  if (options.unsorted || (options.alpha && !options.by)) return rank(elements, options, [](View own) { return own; });
  if (options.alpha) return rank(elements, options, [&](View element) { return options.by->look_up(call, element); });
  return rank(elements, options, [&](View element) {
    return std::pair{options.by ? to_weight(options.by->look_up(call, element).value_or("0")) : to_weight(element),
                     element};
  });
}

size_t store(Call& call, const WriteAny& destination, const std::vector<Bytes>& results) {
  if (!results.empty()) {
    const Registry& registry = call.engine.registry();
    const std::vector<View> elements{results.begin(), results.end()};
    registry.facet<ListWriter>(registry.type(ListWriter::type_id))
        ->overwrite(call.keyspace, call.db, destination.name(), elements);
  } else if (destination.exists()) {
    destination.emit(DropKey{});
  }
  return results.size();
}

template <bool MayStore>
void sort(Call& call, const ReadAny& key, const Request<MayStore>& request) {
  if (call.engine.is_in_cluster()) {
    if (request.by) request.by->require_slot_of(key.name(), "BY");
    for (const Pattern& get : request.gets) get.require_slot_of(key.name(), "GET");
  }
  const std::vector<View> elements = select(call, key, request);
  const auto for_each_result = [&](auto visit) {
    for (const View element : elements) {
      for (const Pattern& get : request.gets) visit(get.look_up(call, element));
    }
  };
  if (request.destination) {
    std::vector<Bytes> results;
    for_each_result([&](std::optional<Bytes> result) { results.push_back(std::move(result).value_or("")); });
    call.reply.send(store(call, *request.destination, results));
  } else {
    call.reply.array(elements.size() * request.gets.size());
    for_each_result([&](const std::optional<Bytes>& result) { call.reply.send(result); });
  }
}

}  // namespace

void declare_sort_commands(const Registry::Group& group) {
  group.add<sort<true>>(
      {"SORT", "key [BY pattern] [LIMIT offset count] [GET pattern ...] [ASC|DESC] [ALPHA] [STORE destination]",
       "Sorts the elements of a list, set or sorted set.", Flags::grows | Flags::blind | Flags::dangerous,
       "sortstore"});
  group.add<sort<false>>({"SORT_RO", "key [BY pattern] [LIMIT offset count] [GET pattern ...] [ASC|DESC] [ALPHA]",
                          "Sorts as SORT does, but cannot store.", Flags::dangerous});
}

}  // namespace millrace::builtin
