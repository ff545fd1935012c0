#include "broker/resp/request_parser.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

namespace millrace {
namespace {

constexpr size_t max_kept_words = 4096;

[[noreturn]] void reject(const char* reason) { throw ProtocolError{reason}; }

[[noreturn]] void reject_marker(char found) {
  throw ProtocolError{fmt::format("expected '$', got '{}'", absl::CHexEscape({&found, 1}))};
}

// Reads the number after a marker, and its line end. Returns where that ends, or null if more input is needed.
inline const char* read_length(const char* at, const char* end, int64_t& length, const char* fault) {
  constexpr ptrdiff_t max_digits = 18;
  const bool negative = at != end && *at == '-';
  const char* const digits = at += negative;
  length = 0;
  for (; at != end && *at >= '0' && *at <= '9'; ++at) {
    if (at - digits == max_digits) reject(fault);
    length = length * 10 + (*at - '0');
  }
  if (at == end) return nullptr;
  if (at == digits || *at != '\r' || (*digits == '0' && at - digits > 1)) reject(fault);
  if (at + 1 == end) return nullptr;
  if (at[1] != '\n') reject(fault);
  if (negative) length = -length;
  return at + 2;
}

// Takes what follows a backslash inside double quotes.
char take_escape(View& rest) {
  uint8_t byte = 0;
  if (rest.size() >= 3 && rest[0] == 'x' && std::from_chars(&rest[1], &rest[1] + 2, byte, 16).ptr == &rest[1] + 2) {
    rest.remove_prefix(3);
    return static_cast<char>(byte);
  }
  const char letter = rest.front();
  rest.remove_prefix(1);
  const size_t known = View{"nrtba"}.find(letter);
  return known == View::npos ? letter : View{"\n\r\t\b\a"}[known];
}

// Takes one word off the front of an inline request, and appends it without its quoting.
void take_word(View& rest, Bytes& word) {
  char quote = 0;
  while (!rest.empty() && (quote != 0 || !absl::ascii_isspace(rest.front()))) {
    const char letter = rest.front();
    rest.remove_prefix(1);
    if (quote == 0 && (letter == '"' || letter == '\'')) {
      quote = letter;
    } else if (quote != 0 && letter == quote) {
      if (rest.empty() || absl::ascii_isspace(rest.front())) return;
      break;
    } else if (letter == '\\' && !rest.empty() && (quote == '"' || (quote == '\'' && rest.front() == '\''))) {
      word += take_escape(rest);
    } else {
      word += letter;
    }
  }
  if (quote != 0) reject("unbalanced quotes in request");
}

}  // namespace

size_t RequestParser::parse(View input, const RequestLimits& limits) {
  if (words_.capacity() > max_kept_words) [[unlikely]]
    words_ = std::vector<View>{};
  words_.clear();
  if (input.empty()) return 0;
  return input.front() == '*' ? parse_array(input, limits)
                              : parse_inline(input, std::min(max_inline_size, limits.max_request_size));
}

size_t RequestParser::parse_array(View input, const RequestLimits& limits) {
  const char* const end = input.end();
  const char* at = input.begin() + checked_;
  int64_t words_left = words_left_;
  const bool resumed = std::exchange(checked_, 0) > 0;
  if (!resumed) {
    at = read_length(at + 1, end, words_left, "invalid multibulk length");
    if (at == nullptr) return 0;
    if (std::cmp_greater(words_left, limits.max_words)) reject("invalid multibulk length");
  }

  for (; words_left > 0 && at != end; --words_left) {
    if (*at != '$') reject_marker(*at);
    int64_t size = 0;
    const char* const word = read_length(at + 1, end, size, "invalid bulk length");
    if (word == nullptr) break;
    if (static_cast<size_t>(size) > limits.max_word_size) reject("invalid bulk length");
    if (std::cmp_greater(word - input.begin() + size, limits.max_request_size)) {
      reject("request is larger than client-query-buffer-limit");
    }
    if (end - word < size + 2) break;
    if (word[size] != '\r' || word[size + 1] != '\n') reject("expected CRLF after a bulk string");
    if (!resumed) words_.emplace_back(word, size);
    at = word + size + 2;
  }

  if (words_left > 0) {
    checked_ = at - input.begin();
    words_left_ = words_left;
    return 0;
  }
  // The input may have moved since the first words were seen, so they are taken again.
  return resumed ? parse_array(input, limits) : at - input.begin();
}

size_t RequestParser::parse_inline(View input, size_t max_size) {
  const size_t line_end = input.substr(0, max_size).find('\n', std::exchange(checked_, 0));
  if (line_end == View::npos) {
    if (input.size() >= max_size) reject("too big inline request");
    checked_ = input.size();
    return 0;
  }
  View rest = input.substr(0, line_end);
  unquoted_.clear();
  unquoted_.reserve(rest.size());  // The words point into it, so it must not move.
  while (!rest.empty()) {
    if (absl::ascii_isspace(rest.front())) {
      rest.remove_prefix(1);
      continue;
    }
    const size_t start = unquoted_.size();
    take_word(rest, unquoted_);
    words_.push_back(View{unquoted_}.substr(start));
  }
  return line_end + 1;
}

}  // namespace millrace
