#include "benchmarks/compare/shards/cluster.h"

#include <algorithm>

#include "benchmarks/compare/failure.h"

namespace millrace::bench {
namespace {

constexpr const char* cluster_name = "bench";

bool knows_every_slot(Group& group) {
  Loop loop;
  Connection connection(loop, group.await_leader().port);
  return connection.call({"CLUSTER", "INFO"}).bulk().starts_with("cluster_state:ok");
}

}  // namespace

Cluster::Cluster(const Options& options, std::size_t shards, const std::vector<std::string>& flags)
    : options_(options), etcd_(options.dir) {
  if (options.millrace.empty()) fail("give --millrace");
  std::vector<std::string> command{options.millrace, "--http-port", "off", "--appendfsync", options.appendfsync};
  command.insert(command.end(), flags.begin(), flags.end());
  if (shards > 0) command.insert(command.end(), {"--cluster", cluster_name});
  do {
    groups_.emplace_back(etcd_, fmt::format("group-{}", groups_.size()), command, options.dir);
  } while (groups_.size() < shards);
  for (Group& group : groups_) group.await_leader();
  if (shards == 0) return;
  const ServerProcess tool = start_tool({"rebalance"});
  Loop().run_until([&] { return has_ended(tool) && std::ranges::all_of(groups_, knows_every_slot); });
}

Group& Cluster::owner_of(std::string_view key) {
  Loop loop;
  for (Group& group : groups_) {
    if (!Connection(loop, group.await_leader().port).call({"EXISTS", key}).redirection()) return group;
  }
  fail("no shard serves {}", key);
}

ServerProcess Cluster::start_tool(const std::vector<std::string>& words) const {
  std::vector<std::string> command{options_.millrace, "cluster"};
  command.insert(command.end(), words.begin(), words.end());
  command.insert(command.end(), {"--cluster", cluster_name, "--etcd", etcd_.url()});
  return {[&](Port /*port*/, const std::filesystem::path& /*data*/) { return command; }, options_.dir};
}

bool Cluster::has_ended(const ServerProcess& tool) {
  const auto outcome = tool.outcome();
  if (outcome && !*outcome) fail("millrace cluster failed:{}", tool.output_tail());
  return outcome.has_value();
}

void Cluster::expect_whole() const {
  for (const Group& group : groups_) group.expect_whole();
}

std::string Cluster::output_tails() const {
  std::string tails;
  for (const Group& group : groups_) tails += group.output_tails();
  return tails;
}

}  // namespace millrace::bench
