#include "streams/id.h"

#include <absl/strings/ascii.h>

#include <charconv>

#include "broker/commands/arguments.h"

namespace millrace::streams {
namespace {

constexpr size_t max_id_size = 127;

// Removes a number from the front of `text`. Unlike other integers, it may have blanks, a plus and zeros before it.
bool take_number(View& text, uint64_t& number) {
  while (!text.empty() && absl::ascii_isspace(text.front())) text.remove_prefix(1);
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  text = {end, text.end()};
  return error == std::errc{};
}

}  // namespace

Id Id::parse(Arguments& arguments) { return to_id(arguments.take()); }

Bytes Id::spelling() const { return Bytes{IdText{*this}.view()}; }

void Id::send(Reply& reply) const { reply.bulk(IdText{*this}.view()); }

IdText::IdText(Id id) {
  char* end = std::to_chars(letters_.data(), letters_.data() + max_digits, id.millis).ptr;
  *end++ = '-';
  size_ = std::to_chars(end, end + max_digits, id.sequence).ptr - letters_.data();
}

std::optional<Id> parse_id(View word, uint64_t missing_sequence) {
  Id id{0, missing_sequence};
  if (word.size() > max_id_size || !take_number(word, id.millis)) return std::nullopt;
  if (word.starts_with('-')) {
    word.remove_prefix(1);
    if (!take_number(word, id.sequence)) return std::nullopt;
  }
  return word.empty() ? std::optional{id} : std::nullopt;
}

Id to_id(View word, uint64_t missing_sequence) {
  const auto id = parse_id(word, missing_sequence);
  if (!id) refuse("ERR Invalid stream ID specified as stream command argument");
  return *id;
}

absl::InlinedVector<Id, 8> to_ids(Words words) {
  absl::InlinedVector<Id, 8> ids;
  for (const View word : words) ids.push_back(to_id(word));
  return ids;
}

Id to_id_or_extreme(View word, uint64_t missing_sequence) {
  if (word == "-") return {};
  if (word == "+") return Id::max();
  return to_id(word, missing_sequence);
}

Id IdRange::to_first(View word) {
  if (!word.starts_with('(')) return to_id_or_extreme(word);
  const Id excluded = to_id(word.substr(1));
  if (excluded == Id::max()) refuse("ERR invalid start ID for the interval");
  return excluded.next();
}

Id IdRange::to_last(View word) {
  if (!word.starts_with('(')) return to_id_or_extreme(word, UINT64_MAX);
  const Id excluded = to_id(word.substr(1), UINT64_MAX);
  if (excluded == Id{}) refuse("ERR invalid end ID for the interval");
  return excluded.previous();
}

}  // namespace millrace::streams
