#pragma once

#include <future>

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

using InfoFields = std::map<Bytes, Bytes>;

/// A section of a node's INFO, or else a std::runtime_error. The future need not be waited for.
std::future<InfoFields> ask_for_info(View address, const server::Settings& settings, Bytes section);

/// From etcd alone.
std::vector<NodeFindings> findings_in(const cluster::GroupRecords& records);
/// Asks each node that is up for its INFO, all at once and for at most two seconds. It logs in as the nodes do.
std::vector<NodeFindings> survey(const cluster::GroupRecords& records, const server::Settings& settings);

}  // namespace millrace::group
