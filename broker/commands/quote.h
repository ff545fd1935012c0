#pragma once

#include <absl/strings/escaping.h>

#include "broker/base/bytes.h"

namespace millrace {

/// A user's text, made fit for an error: short, printable and in quotes.
inline Bytes quote(View text) {
  constexpr size_t max_size = 64;
  return "'" + absl::CHexEscape(Bytes{text.substr(0, max_size)}) + (text.size() > max_size ? "...'" : "'");
}

}  // namespace millrace
