#pragma once

#include <string>
#include <vector>

#include "benchmarks/compare/comparison.h"

// Measurements of a backlog of gigabytes. Each prints a table, and fails if a message is lost, damaged or out of order.
namespace millrace::bench {

struct BacklogOptions {
  double gigabytes = 0;
  std::size_t message_size = 4096;
  std::vector<std::string> memory_limits{"256mb"};

  int messages() const { return static_cast<int>(gigabytes * 1e9 / static_cast<double>(message_size)); }
};

/// Fills a list, a stream and a hash for each job, compacts, kills the server, and drains them: once for each limit.
void measure_spill(const Options& options, const BacklogOptions& backlog);
/// Has each server compact a list that it has never compacted, while clients push and pop.
void measure_compaction(const Options& options, const BacklogOptions& backlog);

}  // namespace millrace::bench
