#pragma once

#include "broker/commands/arguments.h"

// The options of the Q commands, whose errors name the part at fault. Stock commands have the errors of Redis.
namespace millrace {

/// Takes the word that follows an option.
View take_option_word(Words& words, View option);
View take_option_word(Arguments& arguments, View option);

/// Refuses a word that is no integer between the bounds.
int64_t option_integer(View option, View word, int64_t min, int64_t max = INT64_MAX);
inline int64_t take_option_integer(Arguments& arguments, View option, int64_t min, int64_t max = INT64_MAX) {
  return option_integer(option, take_option_word(arguments, option), min, max);
}

/// For the next word, which is none of the command's options.
[[noreturn]] void refuse_unknown_option(const Arguments& arguments, View command);
/// The same where the command also has an OFF, which must stand alone.
[[noreturn]] void refuse_unknown_option_or_off(const Arguments& arguments, View command);

/// The options that a request has given so far. Their names are literals, in capitals.
class GivenOptions {
 public:
  /// Refuses one that has been given before.
  void add(View option);
  /// Takes and adds the next word, if it is this option.
  bool accept(Arguments& arguments, View option);

  bool has(View option) const { return std::ranges::find(given_, option) != given_.end(); }
  void forbid_together(View one, View other) const;

 private:
  absl::InlinedVector<View, 8> given_;
};

}  // namespace millrace
