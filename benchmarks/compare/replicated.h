#pragma once

#include <deque>

#include "benchmarks/compare/contenders.h"
#include "benchmarks/compare/group.h"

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
  Endpoint start_group();
  Endpoint start_peers();

  const Options& options_;
  Contender contender_;
  std::optional<Etcd> etcd_;
  std::optional<Group> group_;
  std::deque<ServerProcess> nodes_;  // A peer's.
};

}  // namespace millrace::bench
