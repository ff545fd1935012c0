#pragma once

#include <functional>

#include "server/config/settings.h"

namespace millrace::server {

/// Groups on this machine, with an etcd of their own. What is not given is as in the folder's last run.
struct Trial {
  std::string dir;
  std::optional<std::string> group;
  std::string cluster;  // Empty for a lone group.
  std::optional<size_t> shards;
  std::optional<size_t> spares;
  std::optional<size_t> nodes_per_group;
  std::optional<uint16_t> first_port;  // Zero for free ones.
  size_t restart_seconds = 3;
};

/// A subcommand of `millrace group`.
struct GroupTool {
  enum class Kind : uint8_t { status, handover, force, trial };

  Kind kind = Kind::status;
  /// The group, its etcd, and how to log in to its nodes.
  Settings settings;
  std::string node;  // HOST:PORT. A handover may have none.
  bool as_json = false;
  bool is_confirmed = false;
  Trial trial;
};

/// Runs it as this process, and gives the exit status.
int run_group_tool(const GroupTool& tool);
/// Gives the exit status of the work, or reports why it has failed.
int run_etcd_tool(const std::function<int()>& work);

}  // namespace millrace::server
