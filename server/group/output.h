#pragma once

#include <fmt/format.h>

#include <system_error>
#include <vector>

#include "server/config/messages.h"

namespace millrace::group {

/// Prints a line at once. What came from etcd or from a node cannot steer the terminal.
template <class... Values>
void say(fmt::format_string<Values...> format, Values&&... values) {
  fmt::print("{}\n", server::printable(fmt::format(format, std::forward<Values>(values)...)));
  if (std::fflush(stdout) != 0) throw std::system_error{errno, std::generic_category(), "cannot write the output"};
}

/// Prints rows of equal length in columns, between blank lines.
inline void say_table(const std::vector<std::vector<Bytes>>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  say("");
  for (const auto& row : rows) {
    Bytes line;
    for (size_t column = 0; column < row.size(); ++column) line += fmt::format("  {:<{}}", row[column], widths[column]);
    say("{}", line.substr(0, line.find_last_not_of(' ') + 1));
  }
  say("");
}

}  // namespace millrace::group
