#pragma once

#include <absl/container/inlined_vector.h>

#include <array>
#include <optional>
#include <span>

#include "broker/base/text.h"
#include "broker/base/varint.h"

namespace millrace::delay {

/// The commands that can be scheduled. The numbers are part of the data format.
enum class Verb : uint8_t { lpush, rpush, xadd, publish, spublish };
constexpr std::array<View, 5> keywords(Verb /*unused*/) { return {"LPUSH", "RPUSH", "XADD", "PUBLISH", "SPUBLISH"}; }

/// The enumerator whose keyword this is.
template <class Enum>
constexpr std::optional<Enum> named(View word) {
  constexpr auto names = keywords(Enum{});
  for (size_t i = 0; i < names.size(); ++i) {
    if (is_keyword(word, names[i])) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

/// What is done when a member falls due.
///
/// It is stored as a rule behind its length, and a command: the verb, and each further word behind its length. The rule
/// is an encoded Plan, or empty for a plain message that fires once.
class Action {
 public:
  struct Parts {
    View rule;
    View command;
  };

  /// The words point into `stored`.
  explicit Action(View stored) : rule_{take_part(stored)}, verb_{static_cast<Verb>(stored.front())} {
    stored.remove_prefix(1);
    words_.push_back(keywords(verb_)[static_cast<size_t>(verb_)]);
    while (!stored.empty()) words_.push_back(take_part(stored));
  }

  /// The first word of `command` must be a verb.
  static Bytes encode(View rule, std::span<const View> command) {
    size_t size = part_size(rule) + 1;
    for (const View word : command.subspan(1)) size += part_size(word);
    Bytes stored(size, '\0');
    char* to = put_part(stored.data(), rule);
    *to++ = static_cast<char>(*named<Verb>(command.front()));
    for (const View word : command.subspan(1)) to = put_part(to, word);
    return stored;
  }

  static Parts split(View stored) { return {take_part(stored), stored}; }
  static Bytes join(View rule, View command) {
    Bytes stored(part_size(rule) + command.size(), '\0');
    put(put_part(stored.data(), rule), command);
    return stored;
  }

  View rule() const { return rule_; }
  /// The whole command.
  std::span<const View> words() const { return words_; }
  View target() const { return words_[1]; }
  /// As TYPE names it. The action must not publish.
  View target_type() const { return verb_ == Verb::xadd ? "stream" : "list"; }
  bool publishes() const { return verb_ == Verb::publish || verb_ == Verb::spublish; }

 private:
  static size_t part_size(View part) { return varint_size(part.size()) + part.size(); }
  static char* put_part(char* to, View part) { return put(put_varint(to, part.size()), part); }
  static View take_part(View& stored) {
    const size_t size = *take_varint(stored);
    const View part = stored.substr(0, size);
    stored.remove_prefix(size);
    return part;
  }

  View rule_;
  Verb verb_;
  absl::InlinedVector<View, 16> words_;
};

}  // namespace millrace::delay
