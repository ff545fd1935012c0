#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "broker/base/long_double.h"
#include "broker/strings/commands.h"
#include "broker/strings/store.h"

namespace millrace::strings {
namespace {

/// The two kinds of number that a string can count in.
struct Integers {
  using Number = int64_t;
  __extension__ using Sum = __int128;
  static constexpr size_t max_text_size = 20;
  static constexpr View complaint = "is not an integer or out of range";
  static constexpr View event = "incrby";

  static std::optional<Number> parse(View text) { return parse_integer(text); }
  static void assign(const Write<String>& key, Number number) {
    const fmt::format_int text{number};
    key.emit(Assign{{text.data(), text.size()}});
  }
  static Number difference(Number to, Number from) {
    Number result = 0;
    if (__builtin_sub_overflow(to, from, &result)) refuse("ERR applied increment would overflow");
    return result;
  }
  static void send(Reply& reply, Number number) { reply.integer(number); }
};

struct Floats {
  using Number = long double;
  using Sum = long double;
  static constexpr size_t max_text_size = max_long_double_size;
  static constexpr View complaint = "is not a valid float";
  static constexpr View event = "incrbyfloat";

  static std::optional<Number> parse(View text) { return parse_long_double(text); }
  static void assign(const Write<String>& key, Number number) { key.emit(Assign{long_double_text(number)}); }
  static Number difference(Number to, Number from) {
    if (std::isinf(from)) refuse("ERR value cannot be Infinity");
    if (std::isinf(to - from)) refuse("ERR applied increment would be Infinity");
    return to - from;
  }
  static void send(Reply& reply, Number number) {
    const Bytes text = long_double_text(number);
    const auto narrowed = reply.protocol() == Protocol::resp3 ? parse_double(text) : std::nullopt;
    narrowed ? reply.real(*narrowed) : reply.bulk(text);
  }
};

template <class Kind>
typename Kind::Number to_number(View text, View role) {
  const auto number = Kind::parse(text);
  if (!number) refuse(fmt::format("ERR {} {}", role, Kind::complaint));
  return *number;
}

template <class Kind>
typename Kind::Number number_in(const Read<String>& key) {
  if (!key.exists()) return 0;
  // One byte too many is enough to have a long string refused.
  Bytes spare;
  return to_number<Kind>(key->view(0, std::min(key->size(), Kind::max_text_size + 1), spare), "value");
}

int64_t incrby(const Write<String>& key, int64_t increment) {
  int64_t sum = 0;
  if (__builtin_add_overflow(number_in<Integers>(key), increment, &sum)) {
    refuse("ERR increment or decrement would overflow");
  }
  Integers::assign(key, sum);
  return sum;
}

int64_t decrby(const Write<String>& key, int64_t decrement) {
  if (decrement == INT64_MIN) refuse("ERR decrement would overflow");
  return incrby(key, -decrement);
}

template <int64_t Increment>
int64_t step(const Write<String>& key) {
  return incrby(key, Increment);
}

Bytes incrbyfloat(const Write<String>& key, View increment) {
  const long double current = number_in<Floats>(key);
  const long double sum = current + to_number<Floats>(increment, "value");
  if (!std::isfinite(sum)) refuse("ERR increment would produce NaN or Infinity");
  Bytes text = long_double_text(sum);
  key.emit(Assign{text});
  return text;
}

/// The bounds stay words until it is known which kind of number they are.
struct IncrexOptions {
  static constexpr Shape shape = options_shape;
  std::optional<int64_t> by_integer;
  std::optional<long double> by_float;
  std::optional<View> lower;
  std::optional<View> upper;
  bool saturates = false;
  bool keeps_any_expiry = false;
  ExpiryOption expiry;

  static IncrexOptions parse(Arguments& arguments) {
    IncrexOptions options;
    while (!arguments.empty()) options.take_option(arguments);
    return options;
  }

 private:
  void take_option(Arguments& arguments) {
    const bool has_increment = by_integer || by_float;
    if (!has_increment && arguments.accept("BYINT")) {
      by_integer = to_number<Integers>(arguments.take(), "Increment");
    } else if (!has_increment && arguments.accept("BYFLOAT")) {
      by_float = to_number<Floats>(arguments.take(), "Increment");
      if (std::isinf(*by_float)) refuse("ERR BYFLOAT increment cannot be Infinity");
    } else if (!lower && arguments.accept("LBOUND")) {
      lower = arguments.take();
    } else if (!upper && arguments.accept("UBOUND")) {
      upper = arguments.take();
    } else if (!saturates && arguments.accept("SATURATE")) {
      saturates = true;
    } else if (!keeps_any_expiry && arguments.accept("ENX")) {
      keeps_any_expiry = true;
    } else if (expiry.given() || !expiry.take_option(arguments, "PERSIST")) {
      refuse_syntax();
    }
    if (keeps_any_expiry && expiry.has_other_word) refuse_syntax();
  }
};

template <class Kind>
void add_within_bounds(Call& call, const Write<String>& key, typename Kind::Number increment,
                       const IncrexOptions& options) {
  using Number = typename Kind::Number;
  using Sum = typename Kind::Sum;
  const Sum lower = options.lower ? to_number<Kind>(*options.lower, "LBOUND") : std::numeric_limits<Number>::lowest();
  const Sum upper = options.upper ? to_number<Kind>(*options.upper, "UBOUND") : std::numeric_limits<Number>::max();
  if (lower > upper) refuse("ERR LBOUND can't be greater than UBOUND");
  if (options.keeps_any_expiry && !options.expiry.form) refuse("ERR ENX flag requires an expiration");
  const Millis time = options.expiry.time(call);

  const Number current = number_in<Kind>(key);
  const Sum sum = Sum{current} + increment;
  const bool applies = options.saturates || (lower <= sum && sum <= upper);
  const Number result = applies ? static_cast<Number>(std::clamp(sum, lower, upper)) : current;
  const Number applied = Kind::difference(result, current);
  call.reply.array(2);
  Kind::send(call.reply, result);
  Kind::send(call.reply, applied);
  if (!applies) return;

  call.keyspace.events().begin_command(Kind::event);
  const bool changes_expiry = options.expiry.given() && !(options.keeps_any_expiry && key.expires_at() != never);
  if (!changes_expiry || !has_come(call, time)) Kind::assign(key, result);
  if (changes_expiry) change_expiry(call, key, time);
}

void increx(Call& call, const Write<String>& key, const IncrexOptions& options) {
  if (options.by_float) {
    add_within_bounds<Floats>(call, key, *options.by_float, options);
  } else {
    add_within_bounds<Integers>(call, key, options.by_integer.value_or(1), options);
  }
}

}  // namespace

void declare_counter_commands(const Registry::Group& group) {
  constexpr Flags flags = Flags::fast | Flags::grows | Flags::bookkeeping;
  group.add<step<1>>({"INCR", "key", "Adds one to a counter.", flags, Integers::event});
  group.add<step<-1>>({"DECR", "key", "Takes one from a counter.", flags, Integers::event});
  group.add<incrby>({"INCRBY", "key increment", "Adds an integer to a counter.", flags, Integers::event});
  group.add<decrby>({"DECRBY", "key decrement", "Takes an integer from a counter.", flags, Integers::event});
  group.add<incrbyfloat>({"INCRBYFLOAT", "key increment", "Adds any number to a counter.", flags, Floats::event});
  group.add<increx>({"INCREX",
                     "key [BYINT integer|BYFLOAT float] [LBOUND lower] [UBOUND upper] [SATURATE] "
                     "[EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|PERSIST] [ENX]",
                     "Adds to a counter within bounds, and changes its expiry.", flags});
}

}  // namespace millrace::strings
