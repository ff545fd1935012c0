#include "broker/commands/options.h"

#include <fmt/format.h>

#include "broker/commands/quote.h"

namespace millrace {

View take_option_word(Words& words, View option) {
  if (words.empty()) refuse(fmt::format("ERR {} needs a value", option));
  return std::exchange(words, words.subspan(1)).front();
}

View take_option_word(Arguments& arguments, View option) {
  Words next = arguments.take_words(arguments.empty() ? 0 : 1);
  return take_option_word(next, option);
}

int64_t option_integer(View option, View word, int64_t min, int64_t max) {
  const auto value = parse_integer(word);
  if (value && *value >= min && *value <= max) return *value;
  // A bound that only keeps the number in a machine word is named only to those who pass it.
  const bool names_max = max <= UINT32_MAX || (value && *value > max);
  const Bytes range = names_max ? fmt::format("from {} to {}", min, max) : fmt::format("of {} or more", min);
  refuse(fmt::format("ERR {} must be an integer {}{}", option, range, value ? "" : ", not " + quote(word)));
}

void refuse_unknown_option(const Arguments& arguments, View command) {
  refuse(fmt::format("ERR unknown {} option {}", command, quote(arguments.peek())));
}

void refuse_unknown_option_or_off(const Arguments& arguments, View command) {
  if (is_keyword(arguments.peek(), "OFF")) refuse("ERR OFF cannot be combined with other options");
  refuse_unknown_option(arguments, command);
}

void GivenOptions::add(View option) {
  if (has(option)) refuse(fmt::format("ERR {} is given twice", option));
  given_.push_back(option);
}

bool GivenOptions::accept(Arguments& arguments, View option) {
  if (!arguments.accept(option)) return false;
  add(option);
  return true;
}

void GivenOptions::forbid_together(View one, View other) const {
  if (has(one) && has(other)) refuse(fmt::format("ERR {} and {} cannot be combined", one, other));
}

}  // namespace millrace
