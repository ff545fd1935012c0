#include "benchmarks/compare/resp.h"

#include <fmt/format.h>

#include <charconv>

#include "benchmarks/compare/failure.h"

namespace millrace::bench {
namespace {

constexpr std::string_view crlf = "\r\n";

void append_header(std::string& request, char type, std::size_t number) {
  const fmt::format_int digits(number);
  request += type;
  request.append(digits.data(), digits.size());
  request += crlf;
}

std::int64_t parse_number(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end()) fail("{} in a reply is not a number", excerpt(text));
  return number;
}

}  // namespace

std::string excerpt(std::string_view bytes) { return fmt::format("{:?}", bytes.substr(0, 120)); }

std::string encode_prefix(const Command& known, std::size_t words) {
  std::string request;
  append_header(request, '*', words);
  for (const auto word : known) append_word(request, word);
  return request;
}

void append_word(std::string& request, std::string_view word) {
  append_header(request, '$', word.size());
  request += word;
  request += crlf;
}

Batch::Batch(const Command& command, int copies, std::string_view ending) {
  std::string request = encode_prefix({}, command.size());
  for (const auto word : command) {
    append_word(request, word);
    words_.push_back({.offset = request.size() - crlf.size() - word.size(), .size = word.size()});
  }
  stride_ = request.size();
  for (int copy = 0; copy < copies; ++copy) bytes_ += request;
  bytes_ += ending;
}

std::size_t Reply::scan(std::string_view input) {
  values_.clear();
  read_ = 0;
  std::size_t at = 0;
  for (std::int64_t missing = 1; missing > 0; --missing) {
    // Lines are a few bytes long, too short to repay a call to memchr.
    std::size_t line_end = at + 1;
    while (line_end < input.size() && input[line_end] != '\r') ++line_end;
    if (line_end + crlf.size() > input.size()) return 0;

    Value& value = values_.emplace_back();
    value.type = input[at];
    value.text = input.substr(at + 1, line_end - at - 1);
    at = line_end + crlf.size();
    if (value.type == '+') continue;
    if (value.type == '-') {
      if (value.text.starts_with("MOVED ") || value.text.starts_with("TRYAGAIN ")) continue;
      fail("the server replied with the error {}", excerpt(value.text));
    }

    value.number = parse_number(value.text);
    if (value.type == '*' && value.number > 0) missing += value.number;
    if (value.type != '$') continue;
    if (value.number < 0) fail("unexpected nil in the reply {}", excerpt(input));
    if (at + value.number + crlf.size() > input.size()) return 0;
    value.text = input.substr(at, value.number);
    at += value.number + crlf.size();
  }
  bytes_ = input.substr(0, at);
  return at;
}

std::optional<std::uint16_t> Reply::redirection() const {
  const Value& first = values_.front();
  if (first.type != '-') return std::nullopt;
  return first.text.starts_with("MOVED ") ? parse_number(first.text.substr(first.text.rfind(':') + 1)) : 0;
}

void Reply::wrong_type(char wanted) const { mismatch(fmt::format("a value of type '{}'", wanted)); }

void Reply::wrong_number(std::int64_t wanted) const { mismatch(fmt::format("{}{}", values_[read_ - 1].type, wanted)); }

void Reply::mismatch(std::string_view wanted) const { fail("expected {} in the reply {}", wanted, excerpt(bytes_)); }

}  // namespace millrace::bench
