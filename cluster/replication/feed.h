#pragma once

#include "cluster/replication/local_copy.h"
#include "cluster/replication/wire.h"
#include "persistence/log_cursor.h"

namespace millrace::cluster {

/// The leader's end of a link. It sends a snapshot, or the log from disk until the follower has been given all of it,
/// and from then on each batch as it is closed. One that falls behind goes back to the disk, so its memory is bounded.
class Feed {
 public:
  enum class Stage : uint8_t {
    new_link,
    greeted,   // The follower has said who it is.
    welcomed,  // It is comparing logs.
    asked,     // It has said where to start.
    copying,
    reading,
    live,
    ended,
  };

  Feed(LocalCopy& local, std::unique_ptr<Link> link);

  Stage stage() const { return stage_; }
  bool takes_log() const { return stage_ == Stage::reading || stage_ == Stage::live; }
  const wire::Hello& follower() const { return hello_; }
  /// What the follower has, once it takes the log.
  const wire::Ack& progress() const { return progress_; }
  /// How long ago that was all there was.
  Duration lag() const { return local_.now() - caught_up_at_; }
  /// Whether the link's backlog is shrinking, which is all that shows of a large batch until it is whole.
  bool is_draining() const;
  /// Where the log that it needs starts, once that is known.
  std::optional<uint64_t> needs() const { return needs_; }
  bool has_sent_snapshot() const { return has_sent_snapshot_; }
  /// Whether this node's own files could not be read.
  bool has_met_damage() const { return has_met_damage_; }
  const std::optional<wire::Refusal>& farewell() const { return farewell_; }

  void receive();
  void welcome(uint32_t epoch);
  /// For one that has asked. The log up to `unreadable` is of no use.
  void start(const persistence::Manifest& manifest, uint64_t unreadable);
  /// Sends some of what the follower lacks, and a heartbeat if one is due.
  void send(const wire::Heartbeat& state);
  bool has_more_to_send() const;
  /// Whether a heartbeat is due in a moment, to tell of a commit that no batch has told of.
  bool owes(uint64_t committed) const { return stage_ == Stage::live && told_committed_ < committed; }

  void offer(const persistence::BatchHeader& header, View effects, uint64_t committed);
  void offer_messages(View messages);

  template <class Message>
  void end_with(const Message& message) {
    channel_.send(message);
    stage_ = Stage::ended;
  }

 private:
  void take(wire::Frame frame);
  void note(const wire::Ack& ack);
  void read_from_disk(uint64_t committed);
  void ship(const persistence::BatchHeader& header, View effects, uint64_t committed);
  void end(View reason);

  LocalCopy& local_;
  wire::Channel channel_;
  Stage stage_ = Stage::new_link;
  wire::Hello hello_;
  wire::Start asked_;
  wire::Ack progress_;
  std::optional<wire::Refusal> farewell_;
  std::optional<uint64_t> needs_;

  std::optional<persistence::OutgoingSnapshot> snapshot_;
  std::optional<persistence::LogCursor> cursor_;
  uint64_t sent_ = 0;
  bool has_sent_snapshot_ = false;
  bool has_met_damage_ = false;

  uint64_t told_committed_ = 0;
  Instant told_at_;
  Instant beat_at_;
  Instant heard_at_ = local_.now();
  Instant caught_up_at_ = heard_at_;
  size_t backlog_ = 0;
  Instant drained_at_ = Instant::min();
  // The log's end at some time, which the follower has yet to reach.
  uint64_t mark_ = 0;
  Instant marked_at_ = heard_at_;
};

}  // namespace millrace::cluster
