#pragma once

#include "server/config/group_options.h"
#include "server/shards/cluster_tool.h"

namespace millrace::server {

/// Adds `cluster` and its subcommands.
void describe_cluster_tools(CLI::App& app);

/// The one that was given. If it needs the server's settings it asks for them, and checks them. Throws ConfigError.
ClusterTool cluster_tool_from(const CLI::App& app, const std::function<Settings()>& read_settings);

}  // namespace millrace::server
