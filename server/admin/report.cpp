#include "server/admin/report.h"

#include <absl/strings/ascii.h>

#include <algorithm>

namespace millrace::server {

void Report::add_size(View name, size_t bytes) {
  add(name, bytes);
  View units = "BKMGTPE";
  auto scaled = static_cast<double>(bytes);
  while (scaled >= kib) {
    scaled /= kib;
    units.remove_prefix(1);
  }
  add(fmt::format("{}_human", name), fmt::format("{:.{}f}{}", scaled, bytes < kib ? 0 : 2, units.front()));
}

void Report::add_text(View name, Bytes text) {
  std::ranges::replace_if(text, [](char letter) { return !absl::ascii_isprint(letter) || letter == '='; }, ' ');
  add(name, text);
}

}  // namespace millrace::server
