#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "server/config/settings.h"
#include "server/tools/tool.h"

namespace millrace::server {

/// Text for standard output, after which the program exits with success: --help and --version.
struct PrintText {
  std::string text;
};

/// The page that `millrace reference` is to print.
enum class Reference : uint8_t { commands, settings };

/// What the program was asked to do. Settings, which have passed check_settings, mean to serve with them.
using Invocation = std::variant<Settings, PrintText, Reference, Tool>;

/// Reads the arguments of main, and the file that --config names. Throws ConfigError.
Invocation parse_command_line(int argc, const char* const* argv);

}  // namespace millrace::server
