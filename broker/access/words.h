#pragma once

#include <absl/strings/ascii.h>

#include <algorithm>
#include <vector>

#include "broker/base/bytes.h"

namespace millrace::access {

/// The words between blanks.
inline std::vector<View> split_words(View text) {
  constexpr View blanks = " \t\r\n\v\f";
  std::vector<View> words;
  for (size_t start = text.find_first_not_of(blanks); start != View::npos;) {
    words.push_back(text.substr(start, text.find_first_of(blanks, start) - start));
    start = text.find_first_not_of(blanks, start + words.back().size());
  }
  return words;
}

/// Whether the text could be written to an ACL file, and be read back as one word.
inline bool is_one_word(View text) {
  return std::ranges::none_of(text, [](char letter) { return letter == '\0' || absl::ascii_isspace(letter); });
}

inline void append_word(Bytes& text, View word) {
  if (!text.empty() && !word.empty()) text += ' ';
  text += word;
}

inline Bytes lowered(View word) { return absl::AsciiStrToLower({word.data(), word.size()}); }

}  // namespace millrace::access
