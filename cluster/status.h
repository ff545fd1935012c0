#pragma once

#include <vector>

#include "broker/base/bytes.h"
#include "broker/base/clock.h"

namespace millrace::cluster {

/// What a node is doing. A lone broker is leading.
enum class Phase : uint8_t {
  loading,    // Its own data.
  seeking,    // It has no leader.
  copying,    // The leader's snapshot.
  following,  // It is reading the leader's log.
  leading,
  stalled,  // It is the leader, but cannot commit.
  halted,   // It would have to give up data to follow, and waits for the operator.
};

View name_of(Phase phase);
constexpr bool leads(Phase phase) { return phase == Phase::leading || phase == Phase::stalled; }

/// Another node of the group, or a plain copy of this one.
struct PeerStatus {
  Bytes address;
  bool is_member = false;  // Of the group.
  bool is_in_sync = false;
  /// As etcd last had it, or as the link shows. Nothing for one that is gone.
  std::optional<Phase> phase;
  /// Only the node that it follows knows the rest: what it has written, and how long ago that was all there was.
  bool is_linked = false;
  uint64_t position = 0;
  Duration lag{};
};

struct Status {
  Bytes group;  // Empty outside one.
  Bytes address;
  Bytes folder_id;  // Empty for a broker that has never had to do with another.
  Phase phase = Phase::leading;
  /// Why it is not leading or following, as a sentence for the operator. It may be empty.
  Bytes trouble;
  uint32_t epoch = 0;
  uint64_t position = 0;
  uint64_t committed = 0;
  bool is_in_sync = false;
  bool reaches_etcd = false;
  /// The address that clients should write to. Empty if the node cannot tell, and for a lone broker.
  Bytes leader;
  /// While it follows: the leader's position, and the time since it was last heard.
  uint64_t leader_position = 0;
  Duration silence{};
  /// Since the start: how often the group's leader has changed, and how many snapshots this node has taken and sent.
  uint64_t leader_changes = 0;
  uint64_t snapshots_taken = 0;
  uint64_t snapshots_sent = 0;
  /// So far, of the slots that are moving from this node to another shard.
  uint64_t bytes_moved = 0;
  std::vector<PeerStatus> peers;  // By address, the leader among them.
};

}  // namespace millrace::cluster
