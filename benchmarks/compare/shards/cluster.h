#pragma once

#include "benchmarks/compare/comparison.h"
#include "benchmarks/compare/group.h"

namespace millrace::bench {

/// Fresh groups with an etcd of their own. They are ready for clients when the constructor returns.
class Cluster {
 public:
  /// With no shards, it is one group that is in no cluster.
  Cluster(const Options& options, std::size_t shards, const std::vector<std::string>& flags = {});

  std::deque<Group>& groups() { return groups_; }
  Group& owner_of(std::string_view key);
  /// Starts `millrace cluster` with these words.
  ServerProcess start_tool(const std::vector<std::string>& words) const;
  /// Whether it has ended. Fails if it has failed.
  static bool has_ended(const ServerProcess& tool);
  void expect_whole() const;
  std::string output_tails() const;

 private:
  const Options& options_;
  Etcd etcd_;
  std::deque<Group> groups_;
};

}  // namespace millrace::bench
