#pragma once

#include <string>
#include <vector>

#include "broker/base/bytes.h"

namespace millrace::server {

/// A user's text as a message shows it: in quotes, on one line, and cut short if it is long.
std::string quote(View text);

/// Says that `name` is no known `kind` of thing, and which of the `valid` names is most like it.
std::string unknown_name(View kind, View name, const std::vector<std::string>& valid);

/// The advice for someone who has given a redis.conf where TOML belongs.
std::string how_to_convert(View path);

/// Breaks `text` at its spaces into lines that start with `prefix` and end with a newline.
std::string wrap(View text, View prefix, size_t width);

/// Escapes all that could end a line, steer a terminal or is not UTF-8, and leaves the rest as it is.
std::string printable(View text);

}  // namespace millrace::server
