#pragma once

#include <optional>
#include <ranges>
#include <tuple>

#include "broker/base/text.h"

// Shows an effect to a person. Its name and those of its fields come from its declaration, as the compiler spells them.
// A struct whose members do not say what it stores has a `void describe(auto& fields) const` that calls `add`.
namespace millrace {

namespace reflection {

struct Anything {
  template <class T>
  operator T() const;
};

template <class T, class... Taken>
constexpr size_t count_members() {
  if constexpr (requires { T{Taken{}..., Anything{}}; }) {
    return count_members<T, Taken..., Anything>();
  } else {
    return sizeof...(Taken);
  }
}

template <class T>
constexpr auto members_of(const T& value) {
  constexpr size_t count = count_members<T>();
#define MILLRACE_MEMBERS(number, ...)  \
  if constexpr (count == (number)) {   \
    const auto& [__VA_ARGS__] = value; \
    return std::tie(__VA_ARGS__);      \
  }
  MILLRACE_MEMBERS(1, a)
  MILLRACE_MEMBERS(2, a, b)
  MILLRACE_MEMBERS(3, a, b, c)
  MILLRACE_MEMBERS(4, a, b, c, d)
  MILLRACE_MEMBERS(5, a, b, c, d, e)
  MILLRACE_MEMBERS(6, a, b, c, d, e, f)
  MILLRACE_MEMBERS(7, a, b, c, d, e, f, g)
  MILLRACE_MEMBERS(8, a, b, c, d, e, f, g, h)
  MILLRACE_MEMBERS(9, a, b, c, d, e, f, g, h, i)
  MILLRACE_MEMBERS(10, a, b, c, d, e, f, g, h, i, j)
  MILLRACE_MEMBERS(11, a, b, c, d, e, f, g, h, i, j, k)
  MILLRACE_MEMBERS(12, a, b, c, d, e, f, g, h, i, j, k, l)
#undef MILLRACE_MEMBERS
  if constexpr (count == 0) return std::tuple{};
}

template <class T>
inline const T specimen{};

/// These end with the name of their argument.
template <class T>
const char* spell_type() {
  return __PRETTY_FUNCTION__;
}
template <auto Member>
const char* spell_member() {
  return __PRETTY_FUNCTION__;
}
View last_name_in(View spelling);

}  // namespace reflection

/// Takes the fields of an effect. Those in a sequence have no names.
class Fields {
 public:
  virtual ~Fields() = default;

  /// Text of the broker's own, such as a number.
  virtual void add_word(View /*name*/, View /*word*/) {}
  /// Bytes that a user gave.
  virtual void add_bytes(View /*name*/, View /*bytes*/) {}
  virtual void open(View /*name*/) {}
  virtual void close() {}

  template <class T>
  void add(View name, const T& value) {
    if constexpr (std::convertible_to<T, View>) {
      add_bytes(name, value);
    } else if constexpr (requires { keywords(value); }) {
      add_word(name, keywords(value).at(static_cast<size_t>(value)));
    } else if constexpr (std::floating_point<T>) {
      add_word(name, DoubleText{value}.view());
    } else if constexpr (std::is_enum_v<T>) {
      add(name, static_cast<int>(value));
    } else if constexpr (std::integral<T>) {
      add_word(name, std::to_string(value));
    } else if constexpr (requires { value.spelling(); }) {
      add_word(name, value.spelling());
    } else if constexpr (requires { value.has_value(); }) {
      value ? add(name, *value) : add_word(name, "none");
    } else {
      open(name);
      add_members(value);
      close();
    }
  }

  template <class T>
  void add_members(const T& value) {
    if constexpr (requires { value.describe(*this); }) {
      value.describe(*this);
    } else if constexpr (std::ranges::range<T>) {
      for (const auto& element : value) add({}, element);
    } else {
      using namespace reflection;
      [&]<size_t... Index>(std::index_sequence<Index...>) {
        (add(last_name_in(spell_member<&std::get<Index>(members_of(specimen<T>))>()),
             std::get<Index>(members_of(value))),
         ...);
      }(std::make_index_sequence<count_members<T>()>{});
    }
  }
};

}  // namespace millrace
