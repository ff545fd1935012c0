#pragma once

#include <deque>

#include "cluster/replication/local_copy.h"
#include "cluster/shards/move_wire.h"
#include "cluster/shards/slot_map.h"

namespace millrace::cluster {

/// The target's end of a move. It logs and applies the source's effects, and says when its group has committed them.
class SlotReceiver {
 public:
  SlotReceiver(LocalCopy& local, Bytes group, std::unique_ptr<Link> link)
      : local_{local}, group_{std::move(group)}, channel_{std::move(link)} {}

  /// For `Replication::before_commit`, while the node has full service.
  void step(const std::optional<SlotMap>& map);
  bool has_work() const { return has_more_; }
  void refuse(View reason);
  bool has_ended() const { return has_ended_; }

 private:
  struct Taken {
    uint64_t position;
    wire::Receipt receipt;
  };

  bool is_in(const std::optional<SlotMap>& map) const;
  void consider_offer(const std::optional<SlotMap>& map);
  void take_effects();
  void send_receipt();

  LocalCopy& local_;
  Bytes group_;
  wire::Channel channel_;
  std::optional<wire::Offer> offer_;
  bool has_begun_ = false;
  bool has_more_ = false;
  bool has_ended_ = false;
  uint64_t clears_ = 0;
  wire::Receipt taken_;
  std::deque<Taken> uncommitted_;
  wire::Receipt committed_;
  Instant told_at_;
  Instant heard_at_ = local_.now();
};

}  // namespace millrace::cluster
