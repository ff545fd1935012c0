#include "streams/policy.h"

#include <fmt/format.h>

#include "broker/commands/options.h"
#include "streams/stream.h"

namespace millrace::streams {
namespace {

// Times the longest period, it must fit a token bucket's 63 bits.
constexpr int64_t highest_rate = 1'000'000'000;
constexpr Millis jitter_divisor = 5;
constexpr uint64_t order_seed = 0;  // Keys are stored, so it is part of the data format.

/// Reads one option into a policy.
struct PolicyOption {
  View name;
  void (*take)(Policy&, Arguments&);
};

constexpr std::array<PolicyOption, 8> policy_options{{
    {"LEASE",
     [](Policy& policy, Arguments& in) { policy.lease = take_option_integer(in, "LEASE", 1, Policy::longest_time); }},
    {"BACKOFF",
     [](Policy& policy, Arguments& in) {
       policy.min_backoff = take_option_integer(in, "BACKOFF min", 0, Policy::longest_time);
       policy.max_backoff = take_option_integer(in, "BACKOFF max", policy.min_backoff, Policy::longest_time);
     }},
    {"MAXDELIVERIES",
     [](Policy& policy, Arguments& in) {
       policy.max_deliveries = take_option_integer(in, "MAXDELIVERIES", 1, INT64_MAX - 1);
     }},
    {"DEAD",
     [](Policy& policy, Arguments& in) {
       const View name = take_option_word(in, "DEAD");
       policy.dead = Arguments{in.call(), {&name, 1}}.take<Write<Stream>>().name();
     }},
    {"DISCARD", [](Policy& policy, Arguments& /*in*/) { policy.discard = true; }},
    {"ORDERBY", [](Policy& policy, Arguments& in) { policy.order_by = take_option_word(in, "ORDERBY"); }},
    {"MAXPENDING",
     [](Policy& policy, Arguments& in) { policy.max_pending = take_option_integer(in, "MAXPENDING", 0); }},
    {"RATE",
     [](Policy& policy, Arguments& in) {
       policy.rate.count = take_option_integer(in, "RATE count", 1, highest_rate);
       policy.rate.period = take_option_integer(in, "RATE period", 1, Policy::longest_time);
     }},
}};

}  // namespace

Policy Policy::parse(Arguments& arguments) {
  Policy policy;
  GivenOptions given;
  while (!arguments.empty()) {
    const auto* option =
        std::ranges::find_if(policy_options, [&](auto known) { return given.accept(arguments, known.name); });
    if (option == policy_options.end()) refuse_unknown_option_or_off(arguments, "QPOLICY");
    option->take(policy, arguments);
  }
  given.forbid_together("DEAD", "DISCARD");
  if (given.has("MAXDELIVERIES") && !policy.dead && !policy.discard) {
    refuse("ERR MAXDELIVERIES needs DEAD key, or DISCARD to drop what runs out of deliveries");
  }
  return policy;
}

std::vector<Bytes> Policy::words() const {
  std::vector<Bytes> words;
  const auto add = [&](const auto&... parts) { (words.push_back(fmt::to_string(parts)), ...); };
  if (lease != never) add("LEASE", lease);
  if (max_backoff > 0) add("BACKOFF", min_backoff, max_backoff);
  if (max_deliveries != Pending::most_deliveries) add("MAXDELIVERIES", max_deliveries);
  if (dead) add("DEAD", *dead);
  if (discard) add("DISCARD");
  if (order_by) add("ORDERBY", *order_by);
  if (max_pending != SIZE_MAX) add("MAXPENDING", max_pending);
  if (rate.count > 0) add("RATE", rate.count, rate.period);
  if (words.empty()) add("BACKOFF", 0, 0);
  return words;
}

Millis Policy::backoff(uint64_t deliveries, Random& random) const {
  // One more doubling would take any delay above zero past the longest.
  constexpr uint64_t most_doublings = std::bit_width(uint64_t{longest_time});
  const uint64_t doublings = std::min(std::max<uint64_t>(deliveries, 1) - 1, most_doublings);
  const auto full =
      static_cast<Millis>(std::min<uint64_t>(static_cast<uint64_t>(min_backoff) << doublings, max_backoff));
  return full - static_cast<Millis>(random.below(full / jitter_divisor + 1));
}

OrderKey Policy::order_key_of(Entry entry) const {
  if (!order_by) return unordered;
  const auto words = entry.words();
  for (size_t i = 0; i < words.size(); i += 2) {
    if (words[i] == *order_by) return std::max<OrderKey>(hash_bytes(words[i + 1], order_seed), 1);
  }
  return unordered;
}

}  // namespace millrace::streams
