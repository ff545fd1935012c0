#include "server/group/group_tool.h"

#include <spdlog/spdlog.h>

#include <csignal>

#include "server/config/etcd_options.h"
#include "server/group/orders.h"
#include "server/group/report.h"
#include "server/group/trial.h"
#include "server/serve.h"

namespace millrace::server {
namespace {

int carry_out(const GroupTool& tool) {
  if (tool.kind == GroupTool::Kind::trial) {
    group::run_trial(tool.trial, [](const group::Layout& /*layout*/) {});
    return EXIT_SUCCESS;
  }
  group::Directory directory{etcd_options(tool.settings), tool.settings.group};
  if (tool.kind == GroupTool::Kind::status) return group::print_status(directory, tool.settings, tool.as_json);
  tool.kind == GroupTool::Kind::handover ? group::hand_over(directory, tool.node)
                                         : group::force(directory, tool.settings, tool.node, tool.is_confirmed);
  return EXIT_SUCCESS;
}

}  // namespace

int run_group_tool(const GroupTool& tool) {
  return run_etcd_tool([&] { return carry_out(tool); });
}

int run_etcd_tool(const std::function<int()>& work) {
  std::signal(SIGPIPE, SIG_IGN);
  try {
    return work();
  } catch (const cluster::etcd::Error& error) {
    spdlog::error("cannot use etcd at {}", error.what());
    return EXIT_FAILURE;
  } catch (const std::exception& error) {
    spdlog::error("{}", error.what());
    return dynamic_cast<const ConfigError*>(&error) == nullptr ? EXIT_FAILURE : usage_error;
  }
}

}  // namespace millrace::server
