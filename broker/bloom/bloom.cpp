#include "broker/bloom/bloom.h"

#include "broker/bloom/effects.h"
#include "broker/commands/registry.h"

namespace millrace::bloom {
namespace {

constexpr double default_error_rate = 0.01;
constexpr double max_error_rate = 0.25;
constexpr uint64_t default_capacity = 100;
constexpr uint32_t default_expansion = 2;

struct RequestedPlan : Plan {
  static constexpr Shape shape{.words = 2, .variable = true};

  static RequestedPlan parse(Arguments& arguments) {
    const auto error_rate = parse_double(arguments.take());
    if (!error_rate) refuse("ERR bad error rate");
    if (*error_rate <= 0 || *error_rate >= 1) refuse("ERR error rate must be in the range (0.000000, 1.000000)");
    const int64_t items = arguments.take_integer(INT64_MIN, INT64_MAX, "ERR bad capacity");
    if (items < 1 || items > max_capacity) refuse("ERR capacity must be in the range [1, 1073741824]");
    return {for_error_rate(std::min(*error_rate, max_error_rate), items, take_expansion(arguments))};
  }

 private:
  static uint32_t take_expansion(Arguments& arguments) {
    std::optional<int64_t> factor;
    bool scales = true;
    while (!arguments.empty()) {
      if (arguments.accept("NONSCALING")) {
        scales = false;
      } else if (arguments.accept("EXPANSION")) {
        if (arguments.empty()) refuse("ERR no expansion");
        factor = arguments.take_integer(INT64_MIN, INT64_MAX, "ERR bad expansion");
        if (*factor < 0 || *factor > max_expansion) refuse("ERR expansion must be in the range [0, 32768]");
      } else {
        refuse_syntax();
      }
    }
    if (!scales && factor.value_or(0) > 0) refuse("Nonscaling filters cannot expand");
    return scales ? static_cast<uint32_t>(factor.value_or(default_expansion)) : 0;
  }
};

Ok reserve(const Write<Filter>& filter, const RequestedPlan& plan) {
  if (filter.exists()) refuse("ERR item exists");
  if (Filter{plan}.is_full()) refuse("ERR could not create filter: it would be larger than 512 MiB");
  filter.emit(Reserve{plan});
  return {};
}

// Whether the item was new, or nothing if there is no room for it.
std::optional<bool> try_to_add(const Write<Filter>& filter, View item) {
  if (!filter.exists()) {
    filter.emit(Reserve{Plan::for_error_rate(default_error_rate, default_capacity, default_expansion)});
  }
  const uint64_t fingerprint = fingerprint_of(item);
  if (filter->may_contain(fingerprint)) return false;
  if (filter->is_full()) return std::nullopt;
  filter.emit(Add{fingerprint});
  return true;
}

View no_room_error(const Filter& filter) {
  return filter.plan.expansion == 0 ? "ERR non scaling filter is full"
                                    : "ERR problem inserting into filter: it is limited to 512 MiB and 1024 layers";
}

void add(Reply& reply, const Write<Filter>& filter, View item) {
  const auto added = try_to_add(filter, item);
  if (!added) refuse(no_room_error(filter.get()));
  reply.send(*added);
}

// The reply ends at the first item that finds no room.
void madd(Reply& reply, const Write<Filter>& filter, Words items) {
  absl::InlinedVector<bool, 64> results;
  for (const View item : items) {
    const auto added = try_to_add(filter, item);
    if (!added) break;
    results.push_back(*added);
  }
  reply.array(std::min(results.size() + 1, items.size()));
  for (const bool added : results) reply.send(added);
  if (results.size() < items.size()) reply.error(no_room_error(filter.get()));
}

void exists(Reply& reply, const Read<Filter>& filter, View item) {
  reply.send(filter->may_contain(fingerprint_of(item)));
}

void mexists(Reply& reply, const Read<Filter>& filter, Words items) {
  filter.check_type();
  reply.array(items.size());
  for (const View item : items) exists(reply, filter, item);
}

}  // namespace

void register_bloom(Registry& registry) {
  using enum Flags;
  registry.add_type<Filter, Reserve, Add, Fill>();
  add_facets(registry);
  const Registry::Group group = registry.group("bloom");
  group.add<reserve>({"BF.RESERVE", "key error-rate capacity [EXPANSION factor] [NONSCALING]",
                      "Makes an empty Bloom filter.", fast | grows | blind});
  group.add<add>({"BF.ADD", "key item", "Adds an item to a Bloom filter.", grows | blind});
  group.add<madd>({"BF.MADD", "key item [item ...]", "Adds items to a Bloom filter.", grows | blind});
  group.add<exists>({"BF.EXISTS", "key item", "Tells whether an item may be in a Bloom filter."});
  group.add<mexists>({"BF.MEXISTS", "key item [item ...]", "Tells whether items may be in a Bloom filter."});
}

}  // namespace millrace::bloom
