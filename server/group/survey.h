#pragma once

#include "cluster/group/records.h"
#include "server/config/settings.h"

namespace millrace::group {

/// What etcd says of a member, and what it says itself. Nothing stands for what is not known.
struct NodeFindings {
  cluster::MemberId member;
  Bytes address;
  std::optional<cluster::Presence> presence;  // Nothing if it is gone.
  std::optional<bool> is_in_sync;
  std::optional<uint64_t> position;
  /// By the leader's account: in batches, and in whole seconds.
  std::optional<uint64_t> behind;
  std::optional<uint64_t> lag;
  Bytes trouble;
  Bytes why_unasked;  // Empty if it answered, or is gone.

  View phase() const { return presence ? name_of(presence->phase) : "gone"; }
};

/// Asks each node that is up for its INFO, all at once and for at most two seconds. It logs in as the nodes do.
std::vector<NodeFindings> survey(const cluster::GroupRecords& records, const server::Settings& settings);

}  // namespace millrace::group
