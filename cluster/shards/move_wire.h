#pragma once

#include "cluster/replication/wire.h"

// What the leaders of two groups say to each other after REPLICATE ... SLOTS. The target may also send a Refusal.
namespace millrace::cluster::wire {

struct Offer {
  static constexpr uint8_t kind = 20;
  uint64_t map_token = 0;
  uint64_t move = 0;

  void serialize(auto& archive) { archive(map_token, move); }
};

/// Followed by effects, or by none as a heartbeat.
struct Effects {
  static constexpr uint8_t kind = 21;
  uint64_t checksum = 0;
  bool is_last = false;

  void serialize(auto& archive) { archive(checksum, is_last); }
};

struct Receipt {
  static constexpr uint8_t kind = 22;
  uint64_t bytes = 0;     // Of effects, that the target's group has committed.
  bool is_whole = false;  // The last are among them.

  void serialize(auto& archive) { archive(bytes, is_whole); }
};

}  // namespace millrace::cluster::wire
