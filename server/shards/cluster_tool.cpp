#include "server/shards/cluster_tool.h"

#include "server/config/etcd_options.h"
#include "server/group/trial.h"
#include "server/shards/orders.h"

namespace millrace::server {
namespace {

int carry_out(const ClusterTool& tool) {
  using enum ClusterTool::Kind;
  if (tool.kind == trial) {
    group::run_trial(tool.trial, shards::give_out_trial_slots);
    return EXIT_SUCCESS;
  }
  shards::Directory directory{etcd_options(tool.settings), tool.settings.cluster,
                              std::chrono::seconds{tool.wait_seconds}, tool.is_dry_run};
  if (tool.kind == status) return shards::print_status(directory.read(), tool.as_json);
  if (tool.kind == rebalance) return shards::rebalance(directory, tool);
  if (tool.kind == drain) shards::drain(directory, tool);
  if (tool.kind == move) shards::move_slots(directory, tool);
  if (tool.kind == undrain) shards::undrain(directory, tool.group);
  if (tool.kind == cancel) shards::cancel_move(directory);
  if (tool.kind == forget) shards::forget(directory, tool.group, tool.may_lose_keys);
  return EXIT_SUCCESS;
}

}  // namespace

int run_cluster_tool(const ClusterTool& tool) {
  return run_etcd_tool([&] { return carry_out(tool); });
}

}  // namespace millrace::server
