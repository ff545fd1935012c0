#pragma once

#include "benchmarks/compare/backlog/backlog.h"

// Measurements of a cluster. Each prints a table, and fails if a message is lost, doubled or damaged.
namespace millrace::bench {

/// Moves a slot that holds a long list, while clients use that list and another slot: once for each limit and round.
void measure_move(const Options& options, const BacklogOptions& backlog);
/// Gives one shard of a cluster of each size the same load as a lone group.
void measure_shards(Options options, const std::vector<std::size_t>& sizes);

}  // namespace millrace::bench
