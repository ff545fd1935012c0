#pragma once

#include <set>

#include "cluster/coordinator.h"
#include "cluster/status.h"

// What a group keeps in etcd, as JSON.
namespace millrace::cluster {

/// A node together with its data folder: ADDRESS/UUID. So neither an emptied folder nor a copied one passes for the
/// member that was there before.
using MemberId = Bytes;
using Members = std::set<MemberId>;

MemberId member_id(View address, View folder_id);
Bytes address_of(View member);

/// It has no lease, and changes only by compare-and-swap.
struct GroupState {
  uint32_t epoch = 0;
  MemberId leader;  // Empty when the operator has just forced the set.
  /// Chosen by the node that claimed the epoch, so that it knows its own claim from one that it made before a restart.
  uint64_t token = 0;
  /// Each of them has every committed batch.
  Members in_sync;
  bool is_forced = false;
  Bytes cluster;  // Once a node of one has led, only such nodes may.
  /// One more with each change. Unlike etcd's revision, it shows a state that has come back from a backup.
  uint64_t serial = 0;

  Bytes encode() const;
};

/// What a node says of itself, under its lease. It changes seldom, since etcd keeps every version.
struct Presence {
  Phase phase = Phase::loading;
  uint32_t epoch = 0;  // The highest that it has seen.
  /// The end of its log, while it is seeking, stalled or halted.
  uint32_t log_epoch = 0;
  uint64_t position = 0;
  /// While it is seeking.
  bool has_keys = false;
  bool has_joined = false;   // Its folder has been part of the group.
  bool is_torn = false;      // Recovery set a tail of its log aside, or it has no log that it can use.
  bool was_refused = false;  // Nothing listens on the leader's port.
  Bytes trouble;             // While it is halted.
  Bytes cluster;
  /// For a shard's leader: the slots that it has keys in, or had before the map was lost, and that the map does not
  /// give it.
  Bytes claims;

  bool operator==(const Presence&) const = default;
  Bytes encode() const;
};

/// The operator's wish. It lapses with its epoch.
struct HandoverRequest {
  uint32_t epoch = 0;
  Bytes to;  // An address, or empty for any node in sync.

  Bytes encode() const;
};

/// All of one group's keys. A value that cannot be read counts as missing, but keeps its revision.
struct GroupRecords {
  static constexpr View state_key = "state";
  static constexpr View handover_key = "handover";
  static constexpr View presence_prefix = "nodes/";

  /// Where they lie in etcd.
  static Bytes prefix_of(View group);
  static GroupRecords read(const Entries& entries);

  std::optional<GroupState> state;
  int64_t state_revision = 0;
  std::optional<HandoverRequest> handover;
  int64_t handover_revision = 0;
  std::map<MemberId, Presence> nodes;

  /// Replaces the state, unless it has changed since it was read.
  Change swap_state(GroupState next) const;
  /// What makes a node lead whatever it has, and fences all earlier leaders.
  GroupState forced_on(const MemberId& node) const;
};

}  // namespace millrace::cluster
