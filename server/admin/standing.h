#pragma once

#include "broker/base/host_port.h"
#include "cluster/status.h"

// What the commands, the dashboard and the metrics all read from a node's status.
namespace millrace::server {

class Broker;

/// Whether commands on data are refused with LOADING.
bool is_loading(Broker& broker);

/// The nodes of the group by address, this one among them. Empty outside a group.
std::vector<cluster::PeerStatus> members_of(const cluster::Status& status);
size_t count_in_sync(const cluster::Status& status);

/// One that is not known is spelt as Redis Sentinel does: host "?" and port 0.
inline HostPort split_address(View address) { return HostPort::parse(address).value_or(HostPort{"?"}); }

}  // namespace millrace::server
