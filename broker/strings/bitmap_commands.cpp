#include <fmt/core.h>

#include <functional>

#include "broker/strings/bit_access.h"
#include "broker/strings/commands.h"
#include "broker/strings/ranges.h"
#include "broker/strings/store.h"

namespace millrace::strings {
namespace {

bool getbit(Call& call, const Read<String>& key, View offset) {
  const size_t position = to_bit_position(call, offset);
  return bit_at(key.get(), position);
}

uint64_t setbit(Call& call, const Write<String>& key, View offset, View bit) {
  const size_t position = to_bit_position(call, offset);
  if (bit != "0" && bit != "1") refuse("ERR bit is not an integer or out of range");
  const BitField field{key.get(), position, 1};
  write_field(key, field, bit == "1" ? 1 : 0);
  return field.get();
}

enum class Unit : uint8_t { byte, bit };
constexpr std::array<View, 2> keywords(Unit /*unused*/) { return {"BYTE", "BIT"}; }

IndexRange::Span bits_of(const String& string, IndexRange range, Unit unit) {
  if (unit == Unit::bit) return clamped(range, string.size() * 8);
  const auto [first, count] = clamped(range, string.size());
  return {first * 8, count * 8};
}

struct CountedRange {
  static constexpr Shape shape = options_shape;
  IndexRange indexes{0, -1};
  Unit unit = Unit::byte;

  static CountedRange parse(Arguments& arguments) {
    if (arguments.empty()) return {};
    if (arguments.size() < 2 || arguments.size() > 3) refuse_syntax();
    return {arguments.take<IndexRange>(), arguments.empty() ? Unit::byte : arguments.take<Unit>()};
  }
};

size_t bitcount(const Read<String>& key, const CountedRange& range) {
  const auto [first, count] = bits_of(key.get(), range.indexes, range.unit);
  return is_backwards(range.indexes) ? 0 : count_ones(key.get(), first, count);
}

struct BitSearch {
  static constexpr Shape shape{.variable = true};
  bool bit = false;
  int64_t start = 0;
  std::optional<int64_t> stop;
  Unit unit = Unit::byte;

  static BitSearch parse(Arguments& arguments) {
    const auto bit = arguments.take<int64_t>();
    if (bit != 0 && bit != 1) refuse("ERR The bit argument must be 1 or 0.");
    if (arguments.size() > 3) refuse_syntax();
    BitSearch search{.bit = bit == 1};
    if (!arguments.empty()) search.start = arguments.take<int64_t>();
    if (arguments.empty()) return search;
    const View stop = arguments.take();
    if (!arguments.empty()) search.unit = arguments.take<Unit>();
    search.stop = to_integer(stop);
    return search;
  }
};

int64_t bitpos(const Read<String>& key, const BitSearch& search) {
  if (!key.exists()) return search.bit ? -1 : 0;
  const auto [first, count] = bits_of(key.get(), {search.start, search.stop.value_or(-1)}, search.unit);
  // A search with no end goes on to the first of the zeros after the string.
  const size_t beyond = count > 0 && !search.stop ? 1 : 0;
  const auto found = find_bit(key.get(), search.bit, first, count + beyond);
  return found ? static_cast<int64_t>(*found) : -1;
}

enum class Operator : uint8_t { all, any, odd, invert, only_first, only_others, first_and_others, one };
constexpr std::array<View, 8> keywords(Operator /*unused*/) {
  return {"AND", "OR", "XOR", "NOT", "DIFF", "DIFF1", "ANDOR", "ONE"};
}

using Sources = std::span<const Read<String>>;

// Replaces each byte of `result` by `combine` of it and the byte at the same place in each of the sources.
void fold(Bytes& result, Sources sources, auto combine) {
  for (const Read<String>& source : sources) {
    char* next = result.data();
    source->visit(0, result.size(), [&](View piece) {
      next = std::transform(next, next + piece.size(), piece.begin(), next, combine);
      return true;
    });
  }
}

char first_without_second(char first, char second) { return static_cast<char>(first & ~second); }

// The bits that are in exactly one source are those in an odd number of them, but not in two.
void find_single_bits(Bytes& result, Sources sources) {
  Bytes in_two(result.size(), '\0');
  for (const Read<String>& source : sources) {
    Bytes repeated = result;
    fold(repeated, {&source, 1}, std::bit_and<char>{});
    std::ranges::transform(in_two, repeated, in_two.begin(), std::bit_or<char>{});
    fold(result, {&source, 1}, std::bit_xor<char>{});
  }
  std::ranges::transform(result, in_two, result.begin(), first_without_second);
}

Bytes combination(Operator operation, Sources sources) {
  size_t size = 0;
  for (const Read<String>& source : sources) size = std::max(size, source->size());
  Bytes result(size, operation == Operator::all || operation == Operator::invert ? '\xff' : '\0');
  const auto combine_others_with_first = [&](auto combine) {
    fold(result, sources.subspan(1), std::bit_or<char>{});
    fold(result, sources.first(1), combine);
  };
  switch (operation) {
    case Operator::all:
      fold(result, sources, std::bit_and<char>{});
      break;
    case Operator::any:
      fold(result, sources, std::bit_or<char>{});
      break;
    case Operator::odd:
    case Operator::invert:
      fold(result, sources, std::bit_xor<char>{});
      break;
    case Operator::only_first:
      combine_others_with_first([](char others, char first) { return first_without_second(first, others); });
      break;
    case Operator::only_others:
      combine_others_with_first([](char others, char first) { return first_without_second(others, first); });
      break;
    case Operator::first_and_others:
      combine_others_with_first(std::bit_and<char>{});
      break;
    case Operator::one:
      find_single_bits(result, sources);
      break;
  }
  return result;
}

size_t bitop(Operator operation, const Write<String>& destination, const Many<Read<String>>& sources) {
  using enum Operator;
  if (operation == invert && sources.size() > 1) refuse("ERR BITOP NOT must be called with a single source key.");
  if ((operation == only_first || operation == only_others || operation == first_and_others) && sources.size() < 2) {
    refuse(fmt::format("ERR BITOP {} must be called with at least two source keys.",
                       keywords(operation)[static_cast<size_t>(operation)]));
  }
  const Bytes result = combination(operation, sources);
  if (!result.empty()) {
    store(destination, result);
  } else if (destination.value() != nullptr) {
    destination.whole().emit(DropKey{});
  }
  return result.size();
}

}  // namespace

void declare_bitmap_commands(const Registry::Group& group) {
  using enum Flags;
  group.add<getbit>({"GETBIT", "key offset", "Gives one bit of a string.", fast});
  group.add<setbit>(
      {"SETBIT", "key offset 0|1", "Changes one bit of a string, and gives the old one.", grows, "setbit"});
  group.add<bitcount>({"BITCOUNT", "key [start end [BYTE|BIT]]", "Counts the bits that are set."});
  group.add<bitpos>({"BITPOS", "key 0|1 [start [end [BYTE|BIT]]]", "Finds the first bit that is clear, or set."});
  group.add<bitop>({"BITOP", "AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE destination key [key ...]",
                    "Stores a bitwise combination of strings.", grows | blind});
}

}  // namespace millrace::strings
