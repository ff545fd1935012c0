#pragma once

#include <functional>

#include "server/group/group_tool.h"

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11 chooses this name.
class App;
}

namespace millrace::server {

/// Adds `try`, with the flags that it has for a group and for a cluster alike.
CLI::App& add_trial(CLI::App& parent, const char* summary, const std::string& usual_dir);
Trial trial_from(const CLI::App& app, const CLI::App& given, const std::string& usual_dir);

/// Adds `group` and its subcommands.
void describe_group_tools(CLI::App& app);

/// The one that was given. It asks for the server's settings if it needs them. Throws ConfigError.
GroupTool group_tool_from(const CLI::App& app, const std::function<Settings()>& read_settings);

}  // namespace millrace::server
