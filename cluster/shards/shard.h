#pragma once

#include "cluster/group/member.h"
#include "cluster/node_options.h"
#include "cluster/shards/bus.h"
#include "cluster/shards/mover.h"
#include "cluster/shards/scoped_coordinator.h"

namespace millrace::cluster {

/// A member of a group that is one shard of a cluster. It tells the engine which slots are here, and where the rest
/// are.
class Shard final : public Role {
 public:
  Shard(LocalCopy& local, Source& source, const NodeOptions& options);

  void before_commit() override;
  void after_commit() override;
  std::optional<Duration> time_to_next_work() const override;
  void describe(Status& status) const override;

  Member& member() { return member_; }
  /// If etcd has lost the map, they have the last that this node saw.
  const ClusterRecords& records() const { return known_; }
  void accept(Purpose purpose, std::unique_ptr<Link> link);

 private:
  void read_records();
  void follow_leadership();
  void route();
  void survey();
  void list_audience();
  Bytes redirection(HashSlot slot) const;

  LocalCopy& local_;
  Source& source_;
  const NodeOptions& options_;
  ScopedCoordinator coordinator_;
  Member member_;
  Bus bus_;
  ClusterRecords stored_;  // In etcd.
  ClusterRecords known_;
  std::optional<Mover> mover_;  // While it leads.
  uint64_t reign_ = 0;          // The token of the epoch that it is for.

  // What the routing was made from.
  bool is_routing_stale_ = true;
  Passages passages_;
  std::optional<Instant> holds_until_;
  bool is_slowing_ = false;
  SlotSet passing_;
  SlotSet owned_;
};

}  // namespace millrace::cluster
