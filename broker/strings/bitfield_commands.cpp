#include "broker/strings/bit_access.h"
#include "broker/strings/commands.h"

namespace millrace::strings {
namespace {

// Wide enough for any field plus any increment.
__extension__ using Wide = __int128;

enum class Overflow : uint8_t { wrap, saturate, fail };

/// "i16", "u8" and the like.
struct IntegerType {
  bool is_signed = false;
  size_t width = 0;

  static IntegerType parse(Arguments& arguments) {
    const View word = arguments.take();
    const bool is_signed = word.starts_with('i');
    const int64_t width = is_signed || word.starts_with('u') ? parse_integer(word.substr(1)).value_or(0) : 0;
    if (width < 1 || width > (is_signed ? 64 : 63)) {
      refuse("ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.");
    }
    return {is_signed, static_cast<size_t>(width)};
  }

  /// The number that the lowest bits of `bits` spell.
  int64_t read(uint64_t bits) const {
    const size_t unused = 64 - width;
    return is_signed ? static_cast<int64_t>(bits << unused) >> unused : static_cast<int64_t>(bits << unused >> unused);
  }

  std::optional<int64_t> fit(Wide value, Overflow overflow) const {
    const Wide min = is_signed ? -(Wide{1} << (width - 1)) : 0;
    const Wide nearest = std::clamp(value, min, min + (Wide{1} << width) - 1);
    if (overflow == Overflow::fail && nearest != value) return std::nullopt;
    return read(static_cast<uint64_t>(overflow == Overflow::saturate ? nearest : value));
  }
};

enum class Action : uint8_t { get, set, increment };
constexpr std::array<View, 3> keywords(Action /*unused*/) { return {"GET", "SET", "INCRBY"}; }

struct Operation {
  Action action = Action::get;
  Overflow overflow = Overflow::wrap;
  IntegerType type;
  size_t position = 0;
  int64_t operand = 0;

  bool writes() const { return action != Action::get; }
};

struct Operations : absl::InlinedVector<Operation, 4> {
  static constexpr Shape shape = options_shape;

  static Operations parse(Arguments& arguments) {
    Operations operations;
    Overflow overflow = Overflow::wrap;
    while (!arguments.empty()) {
      if (arguments.accept("OVERFLOW")) {
        overflow = to_overflow(arguments.take());
      } else {
        operations.push_back(take_operation(arguments, overflow));
      }
    }
    if (auto* keys = arguments.call().inspected; keys && std::ranges::none_of(operations, &Operation::writes))
      keys->back().need = Need::read;
    return operations;
  }

 private:
  static Overflow to_overflow(View word) {
    if (is_keyword(word, "WRAP")) return Overflow::wrap;
    if (is_keyword(word, "SAT")) return Overflow::saturate;
    if (!is_keyword(word, "FAIL")) refuse("ERR Invalid OVERFLOW type specified");
    return Overflow::fail;
  }

  static Operation take_operation(Arguments& arguments, Overflow overflow) {
    Operation operation{arguments.take<Action>(), overflow};
    if (arguments.size() < (operation.writes() ? 3 : 2)) refuse_syntax();
    operation.type = arguments.take<IntegerType>();
    const View offset = arguments.take();
    operation.position = offset.starts_with('#')
                             ? to_bit_position(arguments.call(), offset.substr(1), operation.type.width)
                             : to_bit_position(arguments.call(), offset);
    if (operation.writes()) operation.operand = arguments.take<int64_t>();
    return operation;
  }
};

int64_t read_field(const Read<String>& key, const Operation& operation) {
  return operation.type.read(BitField{key.get(), operation.position, operation.type.width}.get());
}

std::optional<int64_t> change(const Write<String>& key, const Operation& operation) {
  const auto& [action, overflow, type, position, operand] = operation;
  const BitField field{key.get(), position, type.width};
  const int64_t old = type.read(field.get());
  // To an unsigned field, setting a negative number is setting a very large one.
  const Wide to_set = type.is_signed ? Wide{operand} : Wide{static_cast<uint64_t>(operand)};
  const auto value = type.fit(action == Action::set ? to_set : Wide{old} + operand, overflow);
  // The string grows to hold the field even if the operation fails.
  write_field(key, field, value.value_or(old));
  return value && action == Action::set ? old : value;
}

void bitfield(Reply& reply, const Write<String>& key, const Operations& operations) {
  key.check_type();
  reply.array(operations.size());
  for (const Operation& operation : operations) {
    reply.send(operation.writes() ? change(key, operation) : read_field(key, operation));
  }
}

void bitfield_ro(Reply& reply, const Read<String>& key, const Operations& operations) {
  if (std::ranges::any_of(operations, &Operation::writes)) refuse("ERR BITFIELD_RO only supports the GET subcommand");
  key.check_type();
  reply.array(operations.size());
  for (const Operation& operation : operations) reply.send(read_field(key, operation));
}

}  // namespace

void declare_bitfield_commands(const Registry::Group& group) {
  group.add<bitfield>({"BITFIELD",
                       "key [GET type offset|SET type offset value|INCRBY type offset increment|"
                       "OVERFLOW WRAP|SAT|FAIL ...]",
                       "Reads and changes integers of any width inside a string.", Flags::grows, "setbit"});
  group.add<bitfield_ro>(
      {"BITFIELD_RO", "key [GET type offset ...]", "Reads integers of any width inside a string.", Flags::fast});
}

}  // namespace millrace::strings
