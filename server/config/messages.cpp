#include "server/config/messages.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

namespace millrace::server {
namespace {

constexpr size_t longest_shown = 100;

// Edit distance as a share of the longer word, so that short names are not near to everything.
double difference(View typed, View valid) {
  std::vector<size_t> row(valid.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : typed) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (std::tolower(letter) == std::tolower(valid[i - 1]) ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  // Of two that are about as near, the one that begins like it is the likelier.
  const double weight = valid.starts_with(typed) ? 0.9 : 1;
  return weight * static_cast<double>(row.back()) / static_cast<double>(std::max(typed.size(), valid.size()));
}

}  // namespace

std::string quote(View text) {
  return fmt::format("{:?}{}", text.substr(0, longest_shown), text.size() > longest_shown ? "..." : "");
}

std::string unknown_name(View kind, View name, const std::vector<std::string>& valid) {
  const auto nearest =
      std::ranges::min_element(valid, {}, [&](View each) { return difference(name.substr(0, longest_shown), each); });
  return fmt::format("unknown {} {}; the nearest valid name is {}", kind, quote(name), *nearest);
}

std::string how_to_convert(View path) {
  return fmt::format("convert a redis.conf with: millrace config {} > millrace.toml", quote(path));
}

std::string wrap(View text, View prefix, size_t width) {
  const size_t room = width - prefix.size();
  std::string lines;
  while (!text.empty()) {
    size_t end = text.size() <= room ? text.size() : text.rfind(' ', room);
    if (end == View::npos) end = std::min(text.find(' '), text.size());
    lines += fmt::format("{}{}\n", prefix, text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

std::string printable(View text) {
  std::string shown;
  while (!text.empty()) {
    // fmt would escape these two as well.
    const size_t end = std::min(text.find_first_of(R"("\)"), text.size());
    const std::string quoted = fmt::format("{:?}", text.substr(0, end));
    shown.append(quoted, 1, quoted.size() - 2).append(text.substr(end, 1));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return shown;
}

}  // namespace millrace::server
