#pragma once

#include <deque>

#include "benchmarks/compare/contenders.h"
#include "benchmarks/compare/server.h"

namespace millrace::bench {

/// Three fresh servers on loopback, each of which syncs every write before it counts: a Millrace group with an etcd of
/// its own, or a peer with two replicas.
class Replicated {
 public:
  Replicated(const Options& options, Contender contender) : options_(options), contender_(std::move(contender)) {}

  /// Returns once all three take part. The endpoint is the leader's.
  Endpoint start();
  /// Fails if a group's leader has come to wait for fewer nodes, which would flatter it.
  void expect_whole() const;
  std::string output_tails() const;

 private:
  const ServerProcess& add_node(const std::vector<std::string>& flags);
  void start_group();
  void start_peers();

  const Options& options_;
  Contender contender_;
  std::optional<ServerProcess> etcd_;
  std::deque<ServerProcess> nodes_;
  Port leader_ = 0;
};

}  // namespace millrace::bench
