#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "server/config/settings.h"
#include "server/group/group_tool.h"
#include "server/shards/cluster_tool.h"
#include "server/tools/tool.h"

namespace millrace::server {

/// Text for standard output, after which the program exits with success: --help, --version and `config`.
struct PrintText {
  std::string text;
  /// For standard error, a line each.
  std::vector<std::string> notes;
};

/// The page that `millrace reference` is to print.
enum class Reference : uint8_t { commands, settings };

/// What the program was asked to do. Settings, which have passed check_settings, mean to serve with them.
using Invocation = std::variant<Settings, PrintText, Reference, Tool, GroupTool, ClusterTool>;

/// Reads the arguments of main, the environment if there is one, and the files that they name. Throws ConfigError.
Invocation parse_command_line(int argc, const char* const* argv, const char* const* environment = nullptr);

}  // namespace millrace::server
