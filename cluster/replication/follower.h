#pragma once

#include "cluster/replication/introduction.h"
#include "cluster/replication/local_copy.h"
#include "cluster/replication/wire.h"
#include "cluster/status.h"

namespace millrace::cluster {

/// The follower's end of a link. It makes the local copy a prefix of the leader's, and then applies and logs each batch
/// as it comes. Its owner says where to connect.
class Follower {
 public:
  /// `group` is empty for a plain copy.
  Follower(LocalCopy& local, Dialer& dialer, Bytes group, Bytes address)
      : local_{local}, dialer_{dialer}, group_{std::move(group)}, address_{std::move(address)} {}

  /// Whether it has no link, and has waited long enough since the last.
  bool is_ready_to_connect() const { return !channel_ && halt_reason_.empty() && local_.now() >= retry_at_; }
  void connect(Bytes leader);
  /// Closes the link, if any, after telling its leader of the later epoch that this node has seen.
  void leave(View next_leader = {});
  /// Lets the next leader's data replace this node's, even if they have nothing in common. It ends a halt.
  void allow_replacement();

  /// For `Replication::before_commit` and `after_commit`.
  void receive();
  void acknowledge();
  bool has_more_to_apply() const { return has_more_; }

  Phase phase() const;
  /// Since it last heard from a leader that it follows.
  Duration silence() const { return local_.now() - heard_at_; }
  void restart_silence() { heard_at_ = local_.now(); }
  /// Empty unless it has halted.
  const Bytes& halt_reason() const { return halt_reason_; }
  /// Of the present link or the last.
  const Bytes& leader() const { return leader_; }
  bool has_link() const { return channel_.has_value(); }
  uint32_t leader_epoch() const { return leader_epoch_; }
  bool is_leader_stalled() const { return is_leader_stalled_; }
  /// Whether the last attempt found that nothing listens there.
  bool was_refused() const { return was_refused_; }
  /// What the last leader said in parting.
  std::optional<wire::Refusal> take_refusal() { return std::exchange(refusal_, std::nullopt); }
  std::optional<wire::Resignation> take_resignation() { return std::exchange(resignation_, std::nullopt); }

  /// Tells the engine what clients may do.
  void set_service();
  void describe(Status& status) const;

 private:
  enum class Stage : uint8_t { introducing, greeting, asking, copying, following };

  void read_link();
  void take(wire::Frame frame);
  void join(const wire::Welcome& welcome);
  void begin_snapshot(const persistence::Checkpoint& checkpoint);
  void apply(const wire::Batch& batch, View effects);
  void note_progress(uint64_t committed);
  void fail(View reason);
  void reconnect();

  LocalCopy& local_;
  Dialer& dialer_;
  Bytes group_;
  Bytes address_;

  Bytes leader_;
  std::optional<wire::Channel> channel_;
  std::optional<Introduction> introduction_;
  Stage stage_ = Stage::introducing;
  std::optional<persistence::IncomingSnapshot> snapshot_;
  std::optional<uint64_t> cut_at_;
  uint64_t origin_ = 0;
  uint32_t leader_epoch_ = 0;
  uint64_t leader_position_ = 0;
  uint64_t position_at_welcome_ = 0;
  bool is_leader_stalled_ = false;
  bool has_more_ = false;
  wire::Ack acknowledged_;
  Instant acknowledged_at_;
  Instant connected_at_;
  Instant heard_at_ = local_.now();

  Instant retry_at_;
  int failures_ = 0;  // In a row.
  bool was_refused_ = false;
  Bytes trouble_;
  std::optional<wire::Refusal> refusal_;
  std::optional<wire::Resignation> resignation_;

  bool may_be_replaced_ = false;
  Bytes halt_reason_;
  bool has_caught_up_ = false;  // Since the data was opened.
  uint64_t snapshots_taken_ = 0;
};

}  // namespace millrace::cluster
