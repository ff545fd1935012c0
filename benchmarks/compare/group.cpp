#include "benchmarks/compare/group.h"

#include <algorithm>

#include "benchmarks/compare/failure.h"

namespace millrace::bench {
namespace {

std::string loopback_url(Port port) { return fmt::format("http://127.0.0.1:{}", port); }

bool leads_whole_group(Port port) {
  Loop loop;
  Connection connection(loop, port);
  return info_field(connection, "replication", "phase") == "leading" &&
         info_field(connection, "replication", "in_sync_nodes") == std::to_string(Group::size);
}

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

Etcd::Etcd(const std::filesystem::path& parent) : ServerProcess(etcd_command, parent) {}

std::string Etcd::url() const { return loopback_url(port()); }

Group::Group(const Etcd& etcd, std::string name, std::vector<std::string> command, const std::filesystem::path& parent)
    : name_(std::move(name)) {
  etcd.wait_until_listening();
  command.insert(command.end(), {"--etcd", etcd.url(), "--group", name_});
  // Each takes its port before the next looks for a free one.
  while (nodes_.size() < size) {
    const ServerProcess& node = nodes_.emplace_back(command, parent);
    try {
      node.wait_until_listening();
    } catch (const std::exception& error) {
      fail("{}{}", error.what(), node.output_tail());
    }
  }
}

Endpoint Group::await_leader() {
  auto leader = nodes_.end();
  Loop().run_until([&] {
    leader = std::ranges::find_if(nodes_, leads_whole_group, &ServerProcess::port);
    return leader != nodes_.end();
  });
  leader_ = leader->port();
  Endpoint endpoint{.port = leader_, .leader_pid = leader->pid()};
  for (const auto& node : nodes_) endpoint.pids.push_back(node.pid());
  return endpoint;
}

void Group::expect_whole() const {
  if (!leads_whole_group(leader_)) fail("a node of {} fell out of the in-sync set", name_);
}

std::string Group::output_tails() const {
  std::string tails;
  for (const auto& node : nodes_) tails += fmt::format("\n  port {}:{}", node.port(), node.output_tail());
  return tails;
}

}  // namespace millrace::bench
