#include "server/config/cluster_options.h"

#include "cluster/shards/slot_map.h"
#include "server/config/node_values.h"
#include "server/config/tool_flags.h"

namespace millrace::server {
namespace {

constexpr size_t most_trial_shards = 16;
constexpr size_t most_trial_spares = 8;

CLI::App& add_cluster_order(CLI::App& cluster, const char* name, const char* summary, const std::string& footer) {
  return *cluster.add_subcommand(name, summary)
              ->fallthrough()
              ->footer(footer +
                       "\nIt takes the nodes' own flags, variables and --config, and needs --cluster and --etcd.");
}

CLI::App& add_mover(CLI::App& cluster, const char* name, const char* summary) {
  CLI::App& mover = add_cluster_order(cluster, name, summary, "It is safe to interrupt, and to run again.");
  add_switch(mover, "--dry-run", "Print the plan, and change nothing");
  add_value(mover, "--slots-per-move", "COUNT", "How many slots move at a time. Default: 256");
  add_value(mover, "--attempts", "COUNT", "How often to try a move that is rolled back. Default: 5");
  add_value(mover, "--wait-seconds", "COUNT", "How long to wait for a leader, or for etcd. Default: 30");
  return mover;
}

void add_group_argument(CLI::App& order) { add_value(order, "name", "GROUP", "The group")->required(); }

std::string group_named(const std::string& text) {
  if (!text.empty() && GroupName::parse(text)) return text;
  throw ConfigError{"a group has " + GroupName::allowed()};
}

SlotSet slots_named(const std::string& text) {
  if (const auto slots = cluster::parse_slots(text); slots && slots->any()) return *slots;
  throw ConfigError{"slots are numbers from 0 to 16383, as in 0-99,200; CLUSTER KEYSLOT gives a key's"};
}

Trial cluster_trial_from(const CLI::App& app, const CLI::App& given) {
  Trial trial = trial_from(app, given, "./millrace-try-cluster");
  trial.cluster = "main";
  trial.shards = count_of(given, "--shards", 1, most_trial_shards);
  trial.spares = count_of(given, "--spares", 0, most_trial_spares);
  return trial;
}

}  // namespace

void describe_cluster_tools(CLI::App& app) {
  CLI::App& cluster = *app.add_subcommand("cluster", "Show a cluster, move its slots, or try one on this machine");
  cluster.fallthrough()->require_subcommand(1);

  add_switch(add_cluster_order(cluster, "status", "Show each group and its slots",
                               "The exit status is 0 if the cluster is healthy, 3 if it is degraded, and 4 if any slot "
                               "is not served."),
             "--json", "Print it as JSON");
  add_value(add_mover(cluster, "rebalance", "Give out the slots, and even them out among the groups"), "--prefer",
            "GROUP", "The group to get a free slot that others claim too. It may be repeated")
      ->take_all();
  add_group_argument(add_mover(cluster, "drain", "Move all of a group's slots to the others"));
  add_group_argument(add_cluster_order(cluster, "undrain", "Let a drained group have slots again", "It moves none."));

  CLI::App& move = add_mover(cluster, "move", "Move some slots to a group");
  add_value(move, "slots", "SLOTS", "As in 0-99,200")->required();
  add_group_argument(move);

  add_cluster_order(cluster, "cancel", "Roll back the move that is under way", "Nothing is lost.");
  CLI::App& forget =
      add_cluster_order(cluster, "forget", "Take a stopped group out of the cluster", "Its data is not touched.");
  add_group_argument(forget);
  add_switch(forget, "--lose-keys", "Even if it has slots, which the other groups then get empty");

  CLI::App& trial =
      add_trial(cluster, "Run a cluster and an etcd of its own on this machine", "./millrace-try-cluster");
  add_value(trial, "--shards", "COUNT", "How many groups get slots. Default: 3");
  add_value(trial, "--spares", "COUNT", "How many more groups start with none, to try growing. Default: 0");
}

ClusterTool cluster_tool_from(const CLI::App& app, const std::function<Settings()>& read_settings) {
  using enum ClusterTool::Kind;
  const CLI::App& given = *app.get_subcommand("cluster")->get_subcommands().front();
  const std::string& name = given.get_name();
  if (name == "try") {
    Trial wanted = cluster_trial_from(app, given);  // It comes first for the reason in group_tool_from.
    return {.kind = trial, .trial = std::move(wanted)};
  }

  const std::map<std::string, ClusterTool::Kind> kinds{
      {"status", status}, {"rebalance", rebalance}, {"drain", drain},  {"undrain", undrain},
      {"move", move},     {"cancel", cancel},       {"forget", forget}};
  ClusterTool tool{kinds.at(name), read_settings()};
  if (tool.settings.cluster.empty() || tool.settings.etcd.empty()) {
    throw ConfigError{fmt::format("cluster {} needs --cluster and --etcd, or the nodes' --config or variables", name)};
  }
  tool.settings.group = "any";  // The settings are those of a node, but of none in particular.
  check_settings(tool.settings);

  if (const auto group = value_of(given, "name")) tool.group = group_named(*group);
  if (const auto slots = value_of(given, "slots")) tool.slots = slots_named(*slots);
  if (tool.kind == rebalance) {
    std::ranges::transform(given["--prefer"]->results(), std::back_inserter(tool.preferred), group_named);
  }
  tool.slots_per_move = count_of(given, "--slots-per-move", 1, slot_count).value_or(tool.slots_per_move);
  tool.attempts = count_of(given, "--attempts", 1, 1000).value_or(tool.attempts);
  tool.wait_seconds = count_of(given, "--wait-seconds", 1, 86400).value_or(tool.wait_seconds);
  tool.is_dry_run = value_of(given, "--dry-run").has_value();
  tool.as_json = value_of(given, "--json").has_value();
  tool.may_lose_keys = value_of(given, "--lose-keys") == "true";
  return tool;
}

}  // namespace millrace::server
