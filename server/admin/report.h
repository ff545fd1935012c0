#pragma once

#include <fmt/format.h>

#include "broker/commands/reply.h"

namespace millrace::server {

/// The text of INFO.
class Report {
 public:
  void open_section(View title) { text_ += fmt::format("{}# {}\r\n", text_.empty() ? "" : "\r\n", title); }
  void add(View name, const auto& value) { text_ += fmt::format("{}:{}\r\n", name, value); }
  void add_flag(View name, bool value) { add(name, value ? 1 : 0); }
  /// Adds the exact size, and a rounded one for people to read.
  void add_size(View name, size_t bytes);
  /// Adds words from elsewhere, so that they can pass neither for more fields nor for a list of pairs.
  void add_text(View name, Bytes text);

  void send(Reply& reply) const { reply.verbatim(text_); }

 private:
  Bytes text_;
};

}  // namespace millrace::server
