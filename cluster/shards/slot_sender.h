#pragma once

#include "cluster/replication/introduction.h"
#include "cluster/replication/local_copy.h"
#include "cluster/shards/move_wire.h"
#include "cluster/shards/slot_image.h"
#include "cluster/shards/slot_map.h"
#include "persistence/log_cursor.h"

namespace millrace::cluster {

/// The source's end of a move. As for a new follower, it sends a snapshot and then the log, but only of these slots.
/// When little is left it stops serving them, and sends the rest. It is not tried again after a failure.
class SlotSender {
 public:
  /// The log must have no open batch.
  SlotSender(LocalCopy& local, std::unique_ptr<Link> link, uint64_t map_token, Move move);

  /// For `Replication::before_commit`, while the node has full service.
  void step();
  bool has_work() const;
  /// Whether the slots' requests should wait a moment, since the move would otherwise never catch up with them.
  bool is_outrun() const;

  const Move& move() const { return move_; }
  /// Whether both groups have committed all that the change of owner rests on.
  bool is_complete() const { return receipt_.is_whole && local_.committed() >= frozen_at_; }
  /// Empty unless it has failed.
  const Bytes& failure() const { return failure_; }
  /// Where the log that it needs starts, if it needs any.
  uint64_t needs() const { return has_sent_all_ ? UINT64_MAX : read_ + 1; }
  uint64_t bytes_sent() const { return sent_; }

 private:
  void receive();
  void gather();
  void gather_log();
  void send(bool is_last);
  bool has_room() const;
  void fail(View reason);

  LocalCopy& local_;
  wire::Channel channel_;
  std::optional<Introduction> introduction_;
  uint64_t map_token_;
  Move move_;
  uint64_t clears_ = local_.engine().keyspace().clears();

  std::optional<SlotImage> image_;
  std::optional<persistence::LogCursor> cursor_;
  uint64_t read_ = local_.horizon();  // The last batch that the snapshot or the effects sent so far stand for.
  uint64_t frozen_at_ = UINT64_MAX;   // The batch from which on the slots do not change.
  // In bytes of the log, counted from the end of the snapshot's sending.
  uint64_t written_before_ = 0;
  uint64_t bytes_read_ = 0;
  bool has_sent_all_ = false;
  Buffer effects_;
  Writer writer_{effects_};

  uint64_t sent_ = 0;
  wire::Receipt receipt_;
  bool is_accepted_ = false;  // There has been a receipt.
  Instant sent_at_;
  Instant advanced_at_ = local_.now();
  Bytes failure_;
};

}  // namespace millrace::cluster
