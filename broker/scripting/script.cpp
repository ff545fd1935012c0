#include "broker/scripting/script.h"

#include <openssl/sha.h>

namespace millrace::scripting {

Inputs Inputs::parse(Arguments& arguments) {
  const Call& call = arguments.call();
  const auto count = parse_integer(arguments.take());
  if (!count) {
    refuse(call.command.id.starts_with("fcall") ? "ERR Bad number of keys provided"
                                                : "ERR value is not an integer or out of range");
  }
  if (*count < 0) refuse("ERR Number of keys can't be negative");
  if (std::cmp_greater(*count, arguments.size())) refuse("ERR Number of keys can't be greater than number of args");
  const Words keys = arguments.take_words(*count);
  if (call.inspected) {
    for (const View key : keys) note_key(call, key, nullptr, !call.command.has(Flags::readonly));
  }
  return {keys, arguments.take<Words>()};
}

std::vector<View> shebang_words(View source, View error) {
  constexpr View blanks = " \t\r";
  constexpr size_t max_line_size = 64 * kib;
  const size_t end = source.find('\n');
  if (end > max_line_size) refuse(error);
  const View line = source.substr(0, end);
  std::vector<View> words;
  for (size_t start = 0; start != View::npos; start = line.find_first_not_of(blanks, start + words.back().size())) {
    words.push_back(line.substr(start, line.find_first_of(blanks, start) - start));
  }
  return words;
}

Sha1 sha1_of(View bytes) {
  constexpr View digits = "0123456789abcdef";
  std::array<uint8_t, SHA_DIGEST_LENGTH> digest{};
  if (SHA1(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(), digest.data()) == nullptr) {
    refuse("ERR OpenSSL gives no SHA-1");
  }
  Sha1 text{};
  for (size_t i = 0; i < digest.size(); ++i) {
    text[2 * i] = digits[digest[i] / digits.size()];
    text[(2 * i) + 1] = digits[digest[i] % digits.size()];
  }
  return text;
}

void check_flush_mode(std::optional<View> mode, View error) {
  if (mode && !is_keyword(*mode, "SYNC") && !is_keyword(*mode, "ASYNC")) refuse(error);
}

}  // namespace millrace::scripting
