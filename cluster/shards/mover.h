#pragma once

#include <list>

#include "cluster/replication/source.h"
#include "cluster/shards/effects.h"
#include "cluster/shards/slot_receiver.h"
#include "cluster/shards/slot_sender.h"

namespace millrace::cluster {

SlotSet slots_of(const Passage& passage);

/// A leader's part in moving slots. The map in etcd says who owns a slot, and the Passages in the log say what the
/// group has done about it. Each step follows from those two, so a new leader takes up whatever the last one left.
///
/// The owner changes only once the source has committed that it serves the slots no more, and the target that it has
/// them whole. Neither deletes anything while the move is in the map.
class Mover {
 public:
  Mover(LocalCopy& local, Source& source, Dialer& dialer, Coordinator& coordinator, const ClusterRecords& records,
        Bytes group)
      : local_{local},
        source_{source},
        dialer_{dialer},
        coordinator_{coordinator},
        records_{records},
        group_{std::move(group)} {}
  Mover(const Mover&) = delete;
  ~Mover() { source_.keep_log_from(UINT64_MAX); }

  void accept(std::unique_ptr<Link> link) { receivers_.emplace_back(local_, group_, std::move(link)); }
  /// For `Replication::before_commit`, while the node has full service.
  void step();
  std::optional<Duration> time_to_next_work() const;
  /// Of the move that is under way from here.
  uint64_t bytes_sent() const { return sender_ ? sender_->bytes_sent() : 0; }
  /// The slots whose requests should wait for that move to gain on them, or null.
  const SlotSet* outrunning() const { return sender_ && sender_->is_outrun() ? &sender_->move().slots : nullptr; }

 private:
  /// How far the deletion of some slots' keys has got.
  struct Sweep {
    SlotSet slots;
    size_t database = 0;
    SlotWalk walk{slots};
  };
  enum class Outcome : uint8_t { open, ours, theirs, unknown };

  Outcome outcome_of(const Passage& passage) const;
  void settle_passages();
  bool sweep(const Passage& passage);
  void drive(const Move& move);
  void start_sending(const Move& move);
  void give_up(Bytes reason);
  void propose(const SlotMap& next);

  LocalCopy& local_;
  Source& source_;
  Dialer& dialer_;
  Coordinator& coordinator_;
  const ClusterRecords& records_;
  Bytes group_;

  std::list<SlotReceiver> receivers_;
  std::optional<SlotSender> sender_;
  uint64_t map_token_ = 0;
  uint64_t move_id_ = 0;  // Of the last move from here that this leader has seen. The next two are of that.
  Bytes failure_;
  bool has_proposed_change_ = false;
  std::optional<Sweep> sweep_;
};

}  // namespace millrace::cluster
