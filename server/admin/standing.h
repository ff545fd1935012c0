#pragma once

#include "broker/base/host_port.h"
#include "cluster/status.h"

// What the commands, the dashboard and the metrics all read from a node's status.
namespace millrace::server {

class Broker;

/// Whether commands on data are refused with LOADING.
bool is_loading(Broker& broker);

/// Whether it has nothing to do with any other node.
inline bool is_alone(const cluster::Status& status) {
  return status.group.empty() && leads(status.phase) && status.peers.empty();
}
inline bool has_leader(const cluster::Status& status) {
  return status.phase == cluster::Phase::following || status.phase == cluster::Phase::copying;
}
/// Positions are heard of at different times, so the one that should be behind may be ahead.
inline uint64_t batches_between(uint64_t behind, uint64_t ahead) { return ahead > behind ? ahead - behind : 0; }

/// This node, in the terms of the others.
cluster::PeerStatus as_peer(const cluster::Status& status);
/// The nodes of the group by address, this one among them. Empty outside a group.
std::vector<cluster::PeerStatus> members_of(const cluster::Status& status);
size_t count_in_sync(const cluster::Status& status);

/// Forty hex digits, on which all nodes agree.
Bytes node_id(View address);

/// One that is not known is spelt as Redis Sentinel does: host "?" and port 0.
inline HostPort split_address(View address) { return HostPort::parse(address).value_or(HostPort{"?"}); }

}  // namespace millrace::server
