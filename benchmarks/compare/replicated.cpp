#include "benchmarks/compare/replicated.h"

#include <algorithm>

#include "benchmarks/compare/failure.h"

namespace millrace::bench {
namespace {

constexpr std::size_t node_count = 3;

std::string loopback_url(Port port) { return fmt::format("http://127.0.0.1:{}", port); }

bool leads_whole_group(Port port) {
  Loop loop;
  Connection connection(loop, port);
  return info_field(connection, "replication", "phase") == "leading" &&
         info_field(connection, "replication", "in_sync_nodes") == std::to_string(node_count);
}

bool is_done_rewriting(Port port) {
  Loop loop;
  Connection connection(loop, port);
  return info_field(connection, "persistence", "aof_rewrite_in_progress") == "0" &&
         info_field(connection, "persistence", "aof_rewrite_scheduled") == "0";
}

// One member is enough, since no write passes through etcd.
std::vector<std::string> etcd_command(Port port, const std::filesystem::path& data) {
  Port peer_port = port;
  while (peer_port == port) peer_port = free_port();
  return {"etcd",
          "--data-dir=" + (data / "etcd").string(),
          "--listen-client-urls=" + loopback_url(port),
          "--advertise-client-urls=" + loopback_url(port),
          "--listen-peer-urls=" + loopback_url(peer_port),
          "--initial-advertise-peer-urls=" + loopback_url(peer_port),
          "--initial-cluster=default=" + loopback_url(peer_port)};
}

}  // namespace

const ServerProcess& Replicated::add_node(const std::vector<std::string>& flags) {
  std::vector<std::string> command = contender_.command;
  command.insert(command.end(), flags.begin(), flags.end());
  const ServerProcess& node = nodes_.emplace_back(std::move(command), options_.dir);
  node.wait_until_listening();
  return node;
}

void Replicated::start_group() {
  etcd_.emplace(etcd_command, options_.dir).wait_until_listening();
  while (nodes_.size() < node_count) add_node({"--etcd", loopback_url(etcd_->port()), "--group", "bench"});
  Loop loop;
  loop.run_until([&] {
    const auto leader = std::ranges::find_if(nodes_, leads_whole_group, &ServerProcess::port);
    if (leader != nodes_.end()) leader_ = leader->port();
    return leader_ != 0;
  });
}

void Replicated::start_peers() {
  leader_ = add_node({"--repl-diskless-sync-delay", "0"}).port();
  while (nodes_.size() < node_count) add_node({"--replicaof", "127.0.0.1", std::to_string(leader_)});
  // A replica first loads a snapshot and rewrites its log, which must not be part of the measurement.
  Loop loop;
  Connection connection(loop, leader_);
  connection.call({"SET", "bench:ready", "yes"}).status();
  expect_synced_everywhere(connection.call(wait_for_replicas()));
  loop.run_until([&] { return std::ranges::all_of(nodes_, is_done_rewriting, &ServerProcess::port); });
}

Endpoint Replicated::start() {
  contender_.identity.is_millrace ? start_group() : start_peers();
  Endpoint endpoint{.port = leader_, .needs_wait = !contender_.identity.is_millrace};
  for (const auto& node : nodes_) endpoint.pids.push_back(node.pid());
  if (etcd_) endpoint.pids.push_back(etcd_->pid());
  return endpoint;
}

void Replicated::expect_whole() const {
  if (etcd_ && !leads_whole_group(leader_)) fail("a node fell out of the in-sync set");
}

std::string Replicated::output_tails() const {
  std::string tails = etcd_ ? "\n  etcd:" + etcd_->output_tail() : "";
  for (const auto& node : nodes_) tails += fmt::format("\n  port {}:{}", node.port(), node.output_tail());
  return tails;
}

}  // namespace millrace::bench
