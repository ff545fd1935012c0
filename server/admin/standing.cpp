#include "server/admin/standing.h"

#include <fmt/format.h>

#include "broker/base/hash.h"
#include "server/broker.h"

namespace millrace::server {

bool is_loading(Broker& broker) {
  return !broker.has_storage() || broker.engine().service().refusal.starts_with("LOADING");
}

cluster::PeerStatus as_peer(const cluster::Status& status) {
  return {.address = status.address,
          .is_member = !status.group.empty(),
          .is_in_sync = status.is_in_sync,
          .phase = status.phase,
          .position = status.position};
}

std::vector<cluster::PeerStatus> members_of(const cluster::Status& status) {
  if (status.group.empty()) return {};
  std::vector members{as_peer(status)};
  std::ranges::copy_if(status.peers, std::back_inserter(members), &cluster::PeerStatus::is_member);
  std::ranges::sort(members, {}, &cluster::PeerStatus::address);
  return members;
}

size_t count_in_sync(const cluster::Status& status) {
  return std::ranges::count_if(members_of(status), &cluster::PeerStatus::is_in_sync);
}

Bytes node_id(View address) {
  return fmt::format("{:016x}{:016x}{:08x}", hash_bytes(address, 0), hash_bytes(address, 1),
                     hash_bytes(address, 2) >> 32);
}

}  // namespace millrace::server
