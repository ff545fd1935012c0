#include "benchmarks/compare/replicated.h"

#include <algorithm>

#include "benchmarks/compare/failure.h"

namespace millrace::bench {
namespace {

bool is_done_rewriting(Port port) {
  Loop loop;
  Connection connection(loop, port);
  return info_field(connection, "persistence", "aof_rewrite_in_progress") == "0" &&
         info_field(connection, "persistence", "aof_rewrite_scheduled") == "0";
}

}  // namespace

const ServerProcess& Replicated::add_node(const std::vector<std::string>& flags) {
  std::vector<std::string> command = contender_.command;
  command.insert(command.end(), flags.begin(), flags.end());
  const ServerProcess& node = nodes_.emplace_back(std::move(command), options_.dir);
  node.wait_until_listening();
  return node;
}

Endpoint Replicated::start_group() {
  etcd_.emplace(options_.dir);
  Endpoint endpoint = group_.emplace(*etcd_, "bench", contender_.command, options_.dir).await_leader();
  endpoint.pids.push_back(etcd_->pid());
  return endpoint;
}

Endpoint Replicated::start_peers() {
  const Port primary = add_node({"--repl-diskless-sync-delay", "0"}).port();
  while (nodes_.size() < Group::size) add_node({"--replicaof", "127.0.0.1", std::to_string(primary)});
  // A replica first loads a snapshot and rewrites its log, which must not be part of the measurement.
  Loop loop;
  Connection connection(loop, primary);
  connection.call({"SET", "bench:ready", "yes"}).status();
  expect_synced_everywhere(connection.call(wait_for_replicas()));
  loop.run_until([&] { return std::ranges::all_of(nodes_, is_done_rewriting, &ServerProcess::port); });
  Endpoint endpoint{.port = primary, .needs_wait = true};
  for (const auto& node : nodes_) endpoint.pids.push_back(node.pid());
  return endpoint;
}

Endpoint Replicated::start() { return contender_.identity.is_millrace ? start_group() : start_peers(); }

void Replicated::expect_whole() const {
  if (group_) group_->expect_whole();
}

std::string Replicated::output_tails() const {
  std::string tails = etcd_ ? "\n  etcd:" + etcd_->output_tail() : "";
  if (group_) tails += group_->output_tails();
  for (const auto& node : nodes_) tails += fmt::format("\n  port {}:{}", node.port(), node.output_tail());
  return tails;
}

}  // namespace millrace::bench
