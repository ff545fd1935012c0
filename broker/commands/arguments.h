#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <optional>

#include "broker/base/text.h"
#include "broker/commands/command.h"
#include "broker/keyspace/key.h"

// The grammar of a command is the list of its handler's parameter types. This file has the common ones:
//
//   View, int64_t, double        one word
//   AtLeast<1, "ERR ...">        an integer with a lower bound
//   an enum                      one of the words that `keywords(TheEnum)` lists, in the enumerators' order
//   Read<T>, Write<T>, ReadAny, WriteAny    a key
//   std::optional<T>             a last argument that may be left out
//   Words, Many<T>               one or more, up to those that later parameters need
//   Counted<T>                   a number, and then that many
//
// Any other class takes part with a `static T parse(Arguments&)`, and a `static constexpr Shape shape` unless it is
// one plain word. Parsing must not look at data or change anything: it also serves to find a request's keys.
namespace millrace {

/// A `route` is no key, but a client finds its server by it as if it were one: a shard channel.
enum class Access : uint8_t { none, route, read, write };

/// What a parameter adds to its command's arity and key positions.
struct Shape {
  int words = 1;  // The fewest that it takes.
  bool variable = false;
  Access access = Access::none;  // To the keys in it. Unless they are `movable`, one starts each group of `words`.
  bool movable = false;
};

/// The shape of any number of options.
constexpr Shape options_shape{.words = 0, .variable = true};

template <class T>
struct Parameter;

/// The words of a request that are still to be parsed.
class Arguments {
 public:
  Arguments(Call& call, Words words) : call_{call}, words_{words} {}

  Call& call() const { return call_; }
  size_t size() const { return words_.size() - reserved_; }
  bool empty() const { return size() == 0; }
  /// Hides the last words, which belong to later parameters.
  void reserve(size_t count) { reserved_ = count; }

  /// Each of these refuses with a syntax error if the words have run out.
  View peek() const {
    if (empty()) refuse_syntax();
    return words_.front();
  }
  Words take_words(size_t count) {
    if (count > size()) refuse_syntax();
    return std::exchange(words_, words_.subspan(count)).first(count);
  }
  template <class T = View>
  T take() {
    return Parameter<T>::parse(*this);
  }
  /// Takes an integer, and refuses with `error` if it is anything else or out of bounds.
  int64_t take_integer(int64_t min, int64_t max, View error);

  /// Takes the next word if it is `keyword`, which is in capitals.
  bool accept(View keyword) {
    if (empty() || !is_keyword(words_.front(), keyword)) return false;
    words_ = words_.subspan(1);
    return true;
  }

 private:
  Call& call_;
  Words words_;
  size_t reserved_ = 0;
};

/// These refuse a word that is no such number.
int64_t to_integer(View word);
double to_double(View word);

template <class T>
struct Parameter {
  static constexpr Shape shape = [] {
    if constexpr (requires { T::shape; }) return T::shape;
    return Shape{};
  }();

  static T parse(Arguments& arguments) {
    if constexpr (std::same_as<T, View>) {
      return arguments.take_words(1).front();
    } else if constexpr (std::same_as<T, int64_t>) {
      return to_integer(arguments.take());
    } else if constexpr (std::same_as<T, double>) {
      return to_double(arguments.take());
    } else if constexpr (std::is_enum_v<T>) {
      constexpr auto names = keywords(T{});
      for (size_t i = 0; i < names.size(); ++i) {
        if (arguments.accept(names[i])) return static_cast<T>(i);
      }
      refuse_syntax();
    } else {
      return T::parse(arguments);
    }
  }
};

/// Lists a key of a request that is being inspected.
void note_key(const Call& call, View name, const Type* type, bool written);

template <class Key, Access KeyAccess, const Type* KeyType>
struct KeyParameter {
  static constexpr Shape shape{.access = KeyAccess};

  static Key parse(Arguments& arguments) {
    const View name = arguments.take();
    const Call& call = arguments.call();
    if (call.inspected) [[unlikely]]
      note_key(call, name, KeyType, KeyAccess == Access::write);
    return {call.keyspace, call.db, name};
  }
};

template <>
struct Parameter<ReadAny> : KeyParameter<ReadAny, Access::read, nullptr> {};
template <>
struct Parameter<WriteAny> : KeyParameter<WriteAny, Access::write, nullptr> {};
template <class T>
struct Parameter<Read<T>> : KeyParameter<Read<T>, Access::read, &type_of<T>> {};
template <class T>
struct Parameter<Write<T>> : KeyParameter<Write<T>, Access::write, &type_of<T>> {};

template <class T>
struct Parameter<std::optional<T>> {
  static constexpr Shape shape = options_shape;

  static std::optional<T> parse(Arguments& arguments) {
    if (arguments.empty()) return std::nullopt;
    if (arguments.size() > Parameter<T>::shape.words && !Parameter<T>::shape.variable) {
      refuse_arity(arguments.call().command.id);
    }
    return arguments.take<T>();
  }
};

template <>
struct Parameter<Words> {
  static constexpr Shape shape{.variable = true};

  static Words parse(Arguments& arguments) { return arguments.take_words(arguments.size()); }
};

template <class T>
struct Many : absl::InlinedVector<T, 2> {
  static constexpr Shape shape{
      .words = Parameter<T>::shape.words, .variable = true, .access = Parameter<T>::shape.access};

  static Many parse(Arguments& arguments) {
    Many many;
    do many.push_back(arguments.take<T>());
    while (!arguments.empty());
    return many;
  }
};

template <class T>
struct Counted : absl::InlinedVector<T, 2> {
  static constexpr Shape shape{.words = 2, .variable = true, .access = Parameter<T>::shape.access, .movable = true};

  static Counted parse(Arguments& arguments) {
    Counted counted;
    const int64_t count = arguments.take_integer(1, INT64_MAX, "ERR numkeys should be greater than 0");
    while (std::ssize(counted) < count) counted.push_back(arguments.take<T>());
    return counted;
  }
};

/// A string literal as a template argument.
template <size_t Size>
struct Literal {
  constexpr Literal(const char (&text)[Size]) { std::copy_n(text, Size, letters); }
  constexpr View view() const { return {letters, Size - 1}; }

  char letters[Size]{};
};

template <int64_t Min, Literal Error>
struct AtLeast {
  size_t value;

  static AtLeast parse(Arguments& arguments) {
    static_assert(Min >= 0);
    return {static_cast<size_t>(arguments.take_integer(Min, INT64_MAX, Error.view()))};
  }
};

/// How many to pop.
using PopCount = AtLeast<0, "ERR value is out of range, must be positive">;

/// The `[COUNT count]` of the commands that pop from the first of several keys.
struct MultiPopCount {
  static constexpr Shape shape = options_shape;
  size_t value = 1;

  static MultiPopCount parse(Arguments& arguments);
};

/// Two inclusive indexes, which count from the end if they are negative.
struct IndexRange {
  static constexpr Shape shape{.words = 2};
  int64_t start = 0;
  int64_t stop = 0;

  struct Span {
    size_t first = 0;
    size_t count = 0;
  };

  static IndexRange parse(Arguments& arguments) { return {arguments.take<int64_t>(), arguments.take<int64_t>()}; }
  /// The part that exists in a sequence of `size` elements.
  Span within(size_t size) const;
};

}  // namespace millrace
