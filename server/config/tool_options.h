#pragma once

#include <optional>

#include "server/config/settings.h"
#include "server/tools/tool.h"

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11 chooses this name.
class App;
}

namespace millrace::server {

/// Adds the subcommands that work on a data folder.
void describe_tools(CLI::App& app);

/// The one that was given, if any. Its folder is that of the settings unless it names another. Throws ConfigError.
std::optional<Tool> tool_from(const CLI::App& app, const Settings& settings);

}  // namespace millrace::server
