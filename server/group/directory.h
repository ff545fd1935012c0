#pragma once

#include "cluster/etcd/client.h"
#include "cluster/group/records.h"

namespace millrace::group {

/// A group's records in etcd, as a subcommand reads and changes them. Each call may throw cluster::etcd::Error.
class Directory {
 public:
  Directory(cluster::EtcdOptions options, Bytes group, Duration patience = std::chrono::seconds{2});

  const Bytes& group() const { return group_; }
  cluster::GroupRecords read();
  /// It must be safe to repeat. The outcome is for `read` to show.
  void write(const cluster::Change& change);
  /// Reads until the condition holds or the time is up, and gives the last that it read.
  cluster::GroupRecords await(Duration time, const std::function<bool(const cluster::GroupRecords&)>& condition);

 private:
  Bytes group_;
  cluster::etcd::Endpoints endpoints_;
  cluster::etcd::Client client_;
};

/// The node that says it leads, unless a later epoch is known. If etcd has lost data, the state does not name it.
std::optional<cluster::MemberId> leader_in(const cluster::GroupRecords& records);
/// Whether the state is missing, or older than what a node has seen.
bool is_state_lost(const cluster::GroupRecords& records);
/// Whether the state's leader is up, is not stalled, and has a follower in sync.
bool is_serving(const cluster::GroupRecords& records);

}  // namespace millrace::group
