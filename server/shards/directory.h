#pragma once

#include "cluster/etcd/client.h"
#include "cluster/shards/plan.h"

namespace millrace::shards {

using cluster::ClusterRecords;
using cluster::SlotMap;

/// A cluster's records in etcd, as a subcommand reads and changes them. Once etcd has answered, an outage of up to
/// `patience` is waited out. Each call may throw cluster::etcd::Error.
class Directory {
 public:
  /// In a dry run nothing is written, and the map that would have been is read back, with any move done.
  Directory(cluster::EtcdOptions options, Bytes cluster, Duration patience, bool is_dry_run = false);

  ClusterRecords read();
  /// Whether it is known to have been made.
  bool write(const cluster::Change& change);
  /// Reads until the condition holds or patience is at an end, and gives the last that it read.
  ClusterRecords await(const std::function<bool(const ClusterRecords&)>& condition);
  /// Gives `edit` the map to change, and again whenever someone else has changed it first.
  void edit_map(const std::function<void(const ClusterRecords&, SlotMap&)>& edit);

 private:
  Bytes cluster_;
  Duration patience_;
  cluster::etcd::Endpoints endpoints_;
  cluster::etcd::Client client_;
  bool has_answered_ = false;
  cluster::Entries pretended_;
  bool is_dry_run_;
};

/// These throw std::runtime_error if there is none.
const SlotMap& map_in(const ClusterRecords& records);
const cluster::GroupRecords& group_in(const ClusterRecords& records, const Bytes& group);

/// Whether the group has a leader that serves, and does so as a shard of this cluster.
bool is_ready(const ClusterRecords& records, const Bytes& group);
/// Those of the leaders, less the slots that the map gives them.
cluster::Claims claims_in(const ClusterRecords& records);
/// As `spell_slots` does, but cut short if there are many ranges.
Bytes abridge(const SlotSet& slots);

}  // namespace millrace::shards
