#pragma once

#include "server/group/layout.h"
#include "server/shards/cluster_tool.h"
#include "server/shards/directory.h"

// The subcommands of `millrace cluster`. Each throws std::runtime_error to say why it has not done its work. Those that
// give a number give the exit status.
namespace millrace::shards {

int print_status(const ClusterRecords& records, bool as_json);

int rebalance(Directory& directory, const server::ClusterTool& tool);
void drain(Directory& directory, const server::ClusterTool& tool);
void move_slots(Directory& directory, const server::ClusterTool& tool);
/// To the groups that are no spares, unless an earlier run has done so.
void give_out_trial_slots(const group::Layout& layout);

void undrain(Directory& directory, const Bytes& group);
void cancel_move(Directory& directory);
void forget(Directory& directory, const Bytes& group, bool may_lose_keys);

}  // namespace millrace::shards
