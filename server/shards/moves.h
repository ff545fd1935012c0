#pragma once

#include "server/shards/cluster_tool.h"
#include "server/shards/directory.h"

namespace millrace::shards {

/// The failure in the map after `millrace cluster cancel`.
constexpr View cancelled = "the operator cancelled it";

struct Remainder {
  std::optional<cluster::Move> next;
  size_t slots = 0;  // Those of the next move among them.
};

/// Has the nodes make one move after another, until `plan` has no more. That is asked again after each, with a map
/// that has no move, so whatever others do to the cluster is taken into account. Gives how many slots have moved.
size_t make_moves(Directory& directory, const server::ClusterTool& tool,
                  const std::function<Remainder(const ClusterRecords&)>& plan);

}  // namespace millrace::shards
