#pragma once

#include "broker/base/hash_slot.h"
#include "server/group/group_tool.h"

namespace millrace::server {

/// A subcommand of `millrace cluster`.
struct ClusterTool {
  enum class Kind : uint8_t { status, rebalance, drain, undrain, move, cancel, forget, trial };

  Kind kind = Kind::status;
  /// The cluster, its etcd, and how to log in to its nodes.
  Settings settings;
  std::string group;
  SlotSet slots;
  std::vector<std::string> preferred;
  size_t slots_per_move = 256;
  size_t attempts = 5;       // At each move.
  size_t wait_seconds = 30;  // For a leader, or for etcd.
  bool is_dry_run = false;
  bool as_json = false;
  bool may_lose_keys = false;
  Trial trial;
};

/// Runs it as this process, and gives the exit status.
int run_cluster_tool(const ClusterTool& tool);

}  // namespace millrace::server
