#include <fmt/core.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "server/admin/admin.h"
#include "server/broker.h"
#include "server/config/command_line.h"
#include "server/config/documents.h"
#include "server/logging.h"
#include "server/serve.h"

int main(int argc, char** argv) {
  using namespace millrace::server;
  start_plain_logging();
  try {
    Invocation invocation = parse_command_line(argc, argv, environ);
    if (auto* settings = std::get_if<Settings>(&invocation)) return serve(std::move(*settings));
    if (const auto* tool = std::get_if<Tool>(&invocation)) return run_tool(*tool);
    if (const auto* tool = std::get_if<GroupTool>(&invocation)) return run_group_tool(*tool);
    if (const auto* tool = std::get_if<ClusterTool>(&invocation)) return run_cluster_tool(*tool);
    if (const auto* text = std::get_if<PrintText>(&invocation)) {
      fmt::print("{}", text->text);
      for (const std::string& note : text->notes) spdlog::warn("{}", note);
    } else if (std::get<Reference>(invocation) == Reference::settings) {
      fmt::print("{}", settings_reference());
    } else {
      const millrace::SystemClock clock;
      fmt::print("{}", command_reference(Broker{{}, {.clock = clock, .entropy = [] { return 0; }}}.registry()));
    }
    if (std::fflush(stdout) != 0) throw std::system_error{errno, std::generic_category(), "cannot write the output"};
    return EXIT_SUCCESS;
  } catch (const ConfigError& error) {
    spdlog::error("{}", error.what());
    return usage_error;
  } catch (const std::system_error& error) {
    spdlog::error("{}", error.what());
    return EXIT_FAILURE;
  }
}
