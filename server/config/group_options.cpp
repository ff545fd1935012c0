#include "server/config/group_options.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "broker/base/host_port.h"
#include "server/config/messages.h"
#include "server/config/tool_flags.h"

namespace millrace::server {
namespace {

constexpr size_t most_trial_nodes = 16;

CLI::App& add_order(CLI::App& group, const char* name, const char* summary, const std::string& footer) {
  return *group.add_subcommand(name, summary)
              ->fallthrough()
              ->footer(footer +
                       "\nIt takes the nodes' own flags, variables and --config, and needs --group and --etcd.");
}

// The text is not shown, since it may be a URL with a password.
std::string node_of(const CLI::App& given, const char* flag) {
  const auto text = value_of(given, flag);
  if (!text) return {};
  if (const auto address = HostPort::parse(*text)) return address->spell();
  throw ConfigError{"a node is named by HOST:PORT, as `millrace group status` shows it"};
}

Trial group_trial_from(const CLI::App& app, const CLI::App& given) {
  Trial trial = trial_from(app, given, "./millrace-try");
  if (const auto name = value_of(given, "--group")) {
    Settings settings;
    set_setting(settings, "group", *name);
    if (settings.group.empty()) throw ConfigError{"the name for --group is empty; see --help"};
    trial.group = settings.group;
  }
  return trial;
}

}  // namespace

CLI::App& add_trial(CLI::App& parent, const char* summary, const std::string& usual_dir) {
  CLI::App& trial = *parent.add_subcommand("try", summary);
  trial.fallthrough(false)->allow_extras(false)->footer(
      "It needs etcd on the PATH. A second run in the same folder finds its data and its ports.\n"
      "The nodes take other settings from the environment, as in MILLRACE_MAXMEMORY=1gb.");
  add_value(trial, "--dir", "DIR", ("The folder for the data and the logs. Default: " + usual_dir).c_str());
  add_value(trial, "--port", "PORT", "The first of the nodes' ports, or 0 for free ones. Default: 6379");
  add_value(trial, "--nodes", "COUNT", "How many nodes a group has. Default: 3");
  add_value(trial, "--restart-seconds", "COUNT", "How long a process that has died stays down. Default: 3");
  return trial;
}

Trial trial_from(const CLI::App& app, const CLI::App& given, const std::string& usual_dir) {
  if (!app.parse_order().empty()) {
    throw ConfigError{fmt::format("the flags of `{} try` come after it; see --help", given.get_parent()->get_name())};
  }
  Trial trial{.dir = value_of(given, "--dir").value_or(usual_dir),
              .nodes_per_group = count_of(given, "--nodes", 2, most_trial_nodes)};
  if (trial.dir.empty()) throw ConfigError{"the path for --dir is empty; see --help"};
  if (const auto port = count_of(given, "--port", 0, UINT16_MAX)) trial.first_port = static_cast<uint16_t>(*port);
  trial.restart_seconds = count_of(given, "--restart-seconds", 1, 3600).value_or(trial.restart_seconds);
  return trial;
}

void describe_group_tools(CLI::App& app) {
  CLI::App& group = *app.add_subcommand("group", "Show a group, change its leader, or try one on this machine");
  group.fallthrough()->require_subcommand(1);

  CLI::App& status =
      add_order(group, "status", "Show the leader and each node",
                "The exit status is 0 if the group is healthy, 3 if it is degraded, and 4 if it is down.");
  add_switch(status, "--json", "Print it as JSON");

  CLI::App& handover =
      add_order(group, "handover", "Make another node lead, with no loss", "It returns when the new leader serves.");
  add_value(handover, "--to", "HOST:PORT", "The node to lead. Default: any that is in sync");

  CLI::App& force = add_order(group, "force", "Make a node lead with the data that it has",
                              "This can lose acknowledged writes, and is refused while the group can do without.");
  add_value(force, "node", "HOST:PORT", "The node to lead")->required();
  add_switch(force, "--yes", "Do not ask for confirmation");

  CLI::App& trial = add_trial(group, "Run a group and an etcd of its own on this machine", "./millrace-try");
  add_value(trial, "--group", "NAME", "The group's name. Default: jobs");
}

GroupTool group_tool_from(const CLI::App& app, const std::function<Settings()>& read_settings) {
  using enum GroupTool::Kind;
  const CLI::App& given = *app.get_subcommand("group")->get_subcommands().front();
  const std::string& name = given.get_name();
  if (name == "try") {
    // GCC 12 destroys a defaulted member twice if a later initialiser throws, so this comes first.
    Trial wanted = group_trial_from(app, given);
    return {.kind = trial, .trial = std::move(wanted)};
  }
  Settings settings = read_settings();
  if (settings.group.empty()) {
    throw ConfigError{fmt::format("group {} needs --group and --etcd, or the nodes' --config or variables", name)};
  }
  if (name == "status") return {status, std::move(settings), {}, given.count("--json") > 0};
  if (name == "handover") return {handover, std::move(settings), node_of(given, "--to")};
  return {force, std::move(settings), node_of(given, "node"), false, given.count("--yes") > 0};
}

}  // namespace millrace::server
