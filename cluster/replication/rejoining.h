#pragma once

#include "cluster/replication/epochs.h"
#include "cluster/replication/identity.h"

namespace millrace::cluster {

/// What a node has, when it meets a leader.
struct Holdings {
  Identity identity;
  bool is_open = true;
  bool has_keys = false;
  LogSummary log;
  uint64_t snapshot_position = 0;
  /// The last batch that it knows to be committed, and so must never give up. Nothing for a plain copy, on which no
  /// acknowledgement rests.
  std::optional<uint64_t> committed;
  /// The operator has just said that this leader's data is to replace whatever there is.
  bool may_be_replaced = false;
};

/// How to make a node's data a prefix of the leader's.
struct Rejoining {
  enum class Way : uint8_t { resume, cut, snapshot, halt };

  Way way;
  uint64_t position = 0;  // To resume from, or to cut at.
  View reason;            // For a halt.
};

Rejoining plan_rejoining(const Holdings& own, const LogSummary& leaders);

}  // namespace millrace::cluster
