#include <fmt/core.h>

#include "server/admin/admin.h"
#include "server/broker.h"
#include "server/config/command_line.h"
#include "server/serve.h"

int main(int argc, char** argv) {
  using namespace millrace::server;
  constexpr int usage_error = 2;
  try {
    Invocation invocation = parse_command_line(argc, argv);
    if (auto* settings = std::get_if<Settings>(&invocation)) return serve(std::move(*settings));
    if (const auto* tool = std::get_if<Tool>(&invocation)) return run_tool(*tool);
    if (const auto* text = std::get_if<PrintText>(&invocation)) {
      fmt::print("{}", text->text);
    } else if (std::get<Reference>(invocation) == Reference::settings) {
      fmt::print("{}", settings_reference());
    } else {
      const millrace::SystemClock clock;
      fmt::print("{}", command_reference(Broker{{}, {.clock = clock, .entropy = [] { return 0; }}}.registry()));
    }
    return EXIT_SUCCESS;
  } catch (const ConfigError& error) {
    fmt::print(stderr, "millrace: {}\n", error.what());
    return usage_error;
  }
}
