#include "broker/diagnostics/shown_words.h"

#include <fmt/core.h>

namespace millrace::diagnostics {

std::vector<Bytes> shown_words(const Command& command, Words words, size_t max_words, size_t max_word_size) {
  const auto is_secret = command.declaration.is_secret;
  const size_t count = words.size() > max_words ? max_words - 1 : words.size();
  std::vector<Bytes> shown;
  for (size_t i = 0; i < count; ++i) {
    const View word = is_secret != nullptr && is_secret(words, i) ? "(redacted)" : words[i];
    shown.emplace_back(word.substr(0, max_word_size));
    if (word.size() > max_word_size) shown.back() += fmt::format("... ({} more bytes)", word.size() - max_word_size);
  }
  if (count < words.size()) shown.push_back(fmt::format("... ({} more arguments)", words.size() - count));
  return shown;
}

}  // namespace millrace::diagnostics
