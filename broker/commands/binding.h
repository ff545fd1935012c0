#pragma once

#include <array>
#include <tuple>

#include "broker/commands/arguments.h"

// Turns a plain function into a command: parses its parameters, calls it and sends what it returns.
//
// A parameter taken by value or by const reference comes from the request (see arguments.h). One taken by mutable
// reference takes no words: it is the Reply, Session, Engine or Call, or else the service given at declaration.
// A handler returns anything that `Reply::send` takes, or void if it writes the reply itself, or an OrWait if it
// blocks.
namespace millrace::binding {

template <class T>
concept Supplied = std::is_lvalue_reference_v<T> && !std::is_const_v<std::remove_reference_t<T>>;

template <class T>
concept PartOfCall = std::same_as<T, Reply&> || std::same_as<T, Session&> || std::same_as<T, Engine&> ||
                     std::same_as<T, Call&> || std::same_as<T, Demand&>;

template <class T>
using Held = std::conditional_t<Supplied<T>, T, std::remove_cvref_t<T>>;

template <class T>
constexpr Shape shape_of() {
  if constexpr (Supplied<T>) {
    return {.words = 0};
  } else {
    return Parameter<Held<T>>::shape;
  }
}

template <class T>
Held<T> obtain(Arguments& arguments, size_t words_after) {
  Call& call = arguments.call();
  if constexpr (std::same_as<T, Reply&>) {
    return call.reply;
  } else if constexpr (std::same_as<T, Session&>) {
    return call.session;
  } else if constexpr (std::same_as<T, Engine&>) {
    return call.engine;
  } else if constexpr (std::same_as<T, Call&>) {
    return call;
  } else if constexpr (std::same_as<T, Demand&>) {
    return *call.demand;
  } else if constexpr (Supplied<T>) {
    return *static_cast<std::remove_reference_t<T>*>(call.command.service);
  } else {
    arguments.reserve(words_after);
    return arguments.take<Held<T>>();
  }
}

template <class T>
constexpr bool is_or_wait = false;
template <class T>
constexpr bool is_or_wait<OrWait<T>> = true;

template <class Result>
void deliver(Call& call, Result&& result) {
  if constexpr (!is_or_wait<Result>) {
    call.reply.send(result);
  } else if (Wait* wait = std::get_if<Wait>(&result)) {
    call.wait = std::make_unique<Wait>(std::move(*wait));
  } else {
    call.reply.send(std::get<0>(result));
  }
}

template <auto Handler>
struct Bound;

template <class Result, class... Parameters, Result (*Handler)(Parameters...)>
struct Bound<Handler> {
  static constexpr std::array<Shape, sizeof...(Parameters)> shapes{shape_of<Parameters>()...};
  static constexpr bool blocks = is_or_wait<Result>;
  template <class Service>
  static constexpr bool is_served_by = ((!Supplied<Parameters> || PartOfCall<Parameters> ||
                                         std::same_as<std::remove_reference_t<Parameters>, Service>) &&
                                        ...);

  static void run(Call& call) { run_indexed(call, std::index_sequence_for<Parameters...>{}); }

 private:
  static consteval size_t words_after(size_t index) {
    size_t words = 0;
    while (++index < shapes.size()) words += shapes[index].words;
    return words;
  }

  template <size_t Index, class T>
  struct Slot {
    T value;
  };
  template <class... Slots>
  struct Values : Slots... {};

  // Unlike a tuple, an aggregate is built in place and in order.
  template <size_t... Index>
  static void run_indexed(Call& call, std::index_sequence<Index...> /*indexes*/) {
    Arguments arguments{call, call.words.subspan(call.command.parent ? 2 : 1)};
    [[maybe_unused]] Values<Slot<Index, Held<Parameters>>...> values{
        {obtain<Parameters>(arguments, words_after(Index))}...};
    if (!arguments.empty()) refuse_syntax();
    if (call.inspected) [[unlikely]]
      return;
    const auto invoke = [&] {
      return Handler(std::forward<Parameters>(values.Slot<Index, Held<Parameters>>::value)...);
    };
    if constexpr (std::is_void_v<Result>) {
      invoke();
    } else {
      deliver(call, invoke());
    }
  }
};

}  // namespace millrace::binding
