#pragma once

#include "cluster/shards/slot_map.h"

// The shards of a cluster as one node sees them, for the commands, the dashboard and the metrics.
namespace millrace::server {

struct ShardView {
  enum class Health : uint8_t {
    up,
    unheard,  // etcd has lost sight of all its nodes, which may well be serving.
    down,
  };

  Bytes name;
  SlotSet slots;
  bool is_own = false;
  bool is_drained = false;
  uint32_t epoch = 0;
  /// The last node to have led, whether or not it is up. Nothing if none has.
  std::optional<cluster::PeerStatus> leader;
  /// By address. Positions are known only in the node's own shard.
  std::vector<cluster::PeerStatus> followers;

  Health health() const;
};

/// By name.
std::vector<ShardView> shards_of(const cluster::ClusterRecords& records, const cluster::Status& own);

}  // namespace millrace::server
