#include "broker/limits/demand.h"
#include "broker/store/page_pool.h"
#include "queues/commands.h"
#include "queues/effects.h"

namespace millrace::queues {
namespace {

enum class Side : uint8_t { before, after };
constexpr std::array<View, 2> keywords(Side /*unused*/) { return {"BEFORE", "AFTER"}; }

/// A count that starts from the head if it is positive and from the tail if it is negative.
struct DirectedCount {
  End from = End::left;
  size_t count = 1;

  static DirectedCount parse(Arguments& arguments) {
    const auto value = arguments.take<int64_t>();
    if (value == INT64_MIN) {
      refuse("ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807");
    }
    return {value < 0 ? End::right : End::left, static_cast<size_t>(std::abs(value))};
  }
};

constexpr size_t zero_is_all(size_t count) { return count == 0 ? SIZE_MAX : count; }

struct Search {
  static constexpr Shape shape = options_shape;
  DirectedCount rank;
  std::optional<size_t> matches;
  size_t max_compared = SIZE_MAX;

  static Search parse(Arguments& arguments) {
    Search search;
    while (!arguments.empty()) {
      if (arguments.accept("RANK")) {
        search.rank = arguments.take<DirectedCount>();
        if (search.rank.count == 0) {
          refuse(
              "ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... or use negative to "
              "start from the end of the list");
        }
      } else if (arguments.accept("COUNT")) {
        search.matches = zero_is_all(arguments.take<AtLeast<0, "ERR COUNT can't be negative">>().value);
      } else if (arguments.accept("MAXLEN")) {
        search.max_compared = zero_is_all(arguments.take<AtLeast<0, "ERR MAXLEN can't be negative">>().value);
      } else {
        refuse_syntax();
      }
    }
    return search;
  }

  /// The positions of the matches, in the order in which they are found.
  std::vector<size_t> run(const List& list, View wanted) const {
    std::vector<size_t> positions;
    size_t distance = 0;
    size_t seen = 0;
    list.walk(rank.from, 0, max_compared, [&](View element) {
      if (element == wanted && ++seen >= rank.count) positions.push_back(list.position_from(rank.from, distance));
      ++distance;
      PagePool::of_thread().relieve_if_full();  // The list may be larger than memory.
      return positions.size() < matches.value_or(1);
    });
    return positions;
  }
};

// The index is parsed only once the key is known to be a list, as Redis does it.
std::optional<size_t> position_of(const List& list, View index_word) {
  int64_t index = to_integer(index_word);
  if (index < 0) index += std::ssize(list);
  if (index < 0 || index >= std::ssize(list)) return std::nullopt;
  return index;
}

size_t llen(const Read<List>& list) { return list->size(); }

std::optional<View> lindex(const Read<List>& list, View index) {
  const auto position = list.exists() ? position_of(list.get(), index) : std::nullopt;
  if (!position) return std::nullopt;
  return list->elements.at(*position);
}

void lrange(Reply& reply, const Read<List>& list, IndexRange range) {
  const auto [first, count] = range.within(list->size());
  reply.array(count);
  list->walk(End::left, first, count, [&](View element) {
    reply.bulk(element);
    return true;
  });
}

void lpos(Reply& reply, const Read<List>& list, View element, const Search& search) {
  const auto positions = search.run(list.get(), element);
  if (search.matches) {
    reply.send(positions);
  } else {
    positions.empty() ? reply.null() : reply.send(positions.front());
  }
}

Ok lset(const Write<List>& list, View index, View element) {
  if (!list.exists()) refuse("ERR no such key");
  const auto position = position_of(list.get(), index);
  if (!position) refuse("ERR index out of range");
  list.emit(Replace{*position, element});
  return {};
}

void lset_demand(Demand& demand, const Write<List>& list, View index, View element) {
  // After a wait, the index would name another element.
  demand.forbid_waiting();
  const auto position = list.exists() ? position_of(list.get(), index) : std::nullopt;
  if (position) demand.replace(list->elements.at(*position).size(), element.size());
}

int64_t linsert(const Write<List>& list, Side side, View pivot, View element) {
  if (!list.exists()) return 0;
  const auto found = Search{}.run(list.get(), pivot);
  if (found.empty()) return -1;
  list.emit(Insert{found.front() + (side == Side::after ? 1 : 0), element});
  return std::ssize(list.get());
}

void linsert_demand(Demand& demand, const Write<List>& list, Side /*side*/, View pivot, View element) {
  if (!Search{}.run(list.get(), pivot).empty()) demand.add(element.size());
}

size_t lrem(const Write<List>& list, DirectedCount limit, View element) {
  auto positions = Search{.rank = {.from = limit.from}, .matches = zero_is_all(limit.count)}.run(list.get(), element);
  // From the back, so that the positions still to go stay as they are, and in runs of neighbours.
  if (limit.from == End::left) std::ranges::reverse(positions);
  for (size_t next = 0; next < positions.size();) {
    size_t count = 1;
    while (next + count < positions.size() && positions[next + count] == positions[next] - count) ++count;
    next += count;
    list.emit(Erase{positions[next - 1], count});
  }
  return positions.size();
}

Ok ltrim(const Write<List>& list, IndexRange range) {
  const auto [first, count] = range.within(list->size());
  // As in Redis, a trim that takes nothing is still announced, and trips WATCH.
  if (count == list->size() && list.exists()) list.emit(Pop{End::left, 0});
  if (const size_t after = list->size() - first - count; after > 0) list.emit(Pop{End::right, after});
  if (first > 0) list.emit(Pop{End::left, first});
  return {};
}

}  // namespace

void declare_edit_commands(const Registry::Group& group) {
  using enum Flags;
  group.add<llen>({"LLEN", "key", "Gives the length of a list.", fast | measures});
  group.add<lindex>({"LINDEX", "key index", "Gives the element at an index."});
  group.add<lrange>({"LRANGE", "key start stop", "Gives the elements between two indexes."});
  group.add<lpos>({"LPOS", "key element [RANK rank] [COUNT matches] [MAXLEN length]", "Finds where an element is."});
  group.add<lset, lset_demand>(
      {"LSET", "key index element", "Replaces the element at an index.", grows | blind, "lset"});
  group.add<linsert, linsert_demand>(
      {"LINSERT", "key BEFORE|AFTER pivot element", "Inserts an element next to another.", grows | blind, "linsert"});
  group.add<lrem>({"LREM", "key count element", "Removes the elements that equal one given.", takes | blind, "lrem"});
  group.add<ltrim>({"LTRIM", "key start stop", "Keeps only the elements between two indexes.", blind, "ltrim"});
}

}  // namespace millrace::queues
