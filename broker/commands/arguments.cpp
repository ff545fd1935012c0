#include "broker/commands/arguments.h"

#include <cmath>

namespace millrace {

void note_key(const Call& call, View name, const Type* type, bool written) {
  call.inspected->push_back({name, type, written, need_of(call.command, written, call.inspected->size())});
}

int64_t to_integer(View word) {
  const auto value = parse_integer(word);
  if (!value) refuse("ERR value is not an integer or out of range");
  return *value;
}

double to_double(View word) {
  const auto value = parse_double(word);
  if (!value) refuse("ERR value is not a valid float");
  return *value;
}

int64_t Arguments::take_integer(int64_t min, int64_t max, View error) {
  const auto value = parse_integer(take());
  if (!value || *value < min || *value > max) refuse(error);
  return *value;
}

Timeout Timeout::parse(Arguments& arguments) {
  const View word = arguments.take();
  if (word == "0") return {};
  const auto seconds = parse_double(word);
  if (!seconds) refuse("ERR timeout is not a float or out of range");
  // Rounding up keeps the smallest timeout from becoming "for ever".
  const double millis = std::ceil(*seconds * 1000);
  if (millis < 0) refuse("ERR timeout is negative");
  if (millis >= 0x1p63) refuse("ERR timeout is out of range");
  return {std::chrono::milliseconds{static_cast<int64_t>(millis)}};
}

MultiPopCount MultiPopCount::parse(Arguments& arguments) {
  if (!arguments.accept("COUNT")) return {};
  return {arguments.take<AtLeast<1, "ERR count should be greater than 0">>().value};
}

IndexRange::Span IndexRange::within(size_t size) const {
  const auto length = static_cast<int64_t>(size);
  const int64_t first = start < 0 ? std::max<int64_t>(start + length, 0) : start;
  const int64_t last = stop < 0 ? stop + length : std::min(stop, length - 1);
  if (first > last) return {};
  return {static_cast<size_t>(first), static_cast<size_t>(last - first + 1)};
}

}  // namespace millrace
