#pragma once

#include "broker/base/buffer.h"
#include "broker/base/clock.h"
#include "broker/base/hash_slot.h"
#include "broker/engine/link.h"
#include "broker/resp/request_parser.h"
#include "broker/resp/resp_reply.h"

namespace millrace {

class Engine;
struct Command;
struct Transaction;
struct Waiter;
class WatchedKeys;
namespace access {
class User;
}

/// What carries a session's bytes: a socket, or a test.
class Transport {
 public:
  virtual ~Transport() = default;
  /// Sends as much of the first `size` bytes as can go without waiting. All that they show is committed. If some of
  /// them are left, the transport calls `Session::request_send` once more can go.
  virtual void send(Output& output, size_t size) = 0;
  /// Whether the peer has closed its end, even if that has not been read yet.
  virtual bool has_hung_up() = 0;
  /// Whether the peer has taken all that was sent.
  virtual bool is_flushed() { return true; }
  /// Gives the connection away, to carry something other than commands. Null if it cannot.
  virtual std::unique_ptr<Link> hand_over() { return nullptr; }
  /// The engine is done with the session, which may now be destroyed.
  virtual void close() = 0;
};

/// Whether a client wants its replies: see CLIENT REPLY.
enum class Replies : uint8_t { on, off, skip_next, skip_this };

/// What a client has used of the reserve, in the shortage with this number.
struct Ration {
  uint32_t shortage = 0;
  bool may_requeue = false;
  size_t spent = 0;
};

/// What handlers may read and change about a client.
struct ClientState {
  uint64_t id = 0;
  int db = 0;
  bool authenticated = false;
  const access::User* user = nullptr;  // Null for the broker itself.
  bool no_evict = false;
  bool no_touch = false;
  bool is_monitor = false;
  bool reads_from_follower = false;  // See READONLY.
  std::optional<HashSlot> slot;      // In a cluster: that of its last command's keys.
  Replies replies = Replies::on;
  Bytes name;
  Bytes library_name;
  Bytes library_version;
  Bytes address;
  Bytes local_address;
  Millis connected_at = 0;
  Millis active_at = 0;
  const Command* last_command = nullptr;
  size_t channels = 0;
  size_t patterns = 0;
  size_t shard_channels = 0;

  bool is_subscribed() const { return channels + patterns + shard_channels > 0; }
  bool is_muted() const { return replies == Replies::off || replies == Replies::skip_this; }
};

/// One client's conversation with the engine.
class Session : public ClientState, private Output::Guard {
 public:
  Session(Engine& engine, Transport& transport);
  /// One with no client, for the commands that a script or the broker itself runs.
  explicit Session(Engine& engine);
  Session(const Session&) = delete;
  ~Session() override;

  /// Room for the next read, valid until `Engine::receive`.
  std::span<char> input_room();
  size_t unread_input() const { return input_.size() - parsed_; }
  size_t input_capacity() const { return input_.capacity(); }
  /// Such a reply may hold a job that is no longer in its queue.
  bool awaits_reply_to_change() const { return changes_shown_until_ > bytes_sent_; }
  size_t unsent_output() const { return output_.size(); }
  /// What the transport could not take when it was last asked.
  size_t backlog() const { return backlog_; }

  Protocol protocol() const { return reply_.protocol(); }
  void set_protocol(Protocol protocol) { reply_.set_protocol(protocol); }
  bool is_blocked() const { return waiter_ != nullptr; }
  bool is_held_by_pause() const { return held_; }
  /// While it is, its words point into its input, so `input_room` must not be called.
  bool is_running() const { return running_; }
  bool is_closing() const { return closing_; }
  bool is_dropped() const { return dropped_; }

  /// For what a client's own command must tell it even while it is muted.
  Reply& direct_reply() { return reply_; }
  /// Sends frames that are no reply to a request, sharing their bytes. They never come in the middle of a reply.
  void push(Output& frames);
  /// Has the transport called after the next commit.
  void request_send() {
    if (!send_requested_) enqueue_send();
  }
  /// Runs nothing more, and ends the session once its output has left. Like `drop`, it takes effect after the next
  /// commit, so it is safe to call while going through sessions.
  void close();
  /// Ends the session without sending what is left.
  void drop();

  /// Ends the session, whose connection goes on as a link. Null, with nothing changed, if there is input or output left
  /// or no such connection.
  std::unique_ptr<Link> hand_over();

  /// Ends the session of another client. One that is reading still gets the replies of this batch, which may hold a job
  /// that it has just taken.
  void kill() { backlog_ == 0 ? close() : drop(); }
  /// Its line of CLIENT LIST, with no line end.
  Bytes describe(Millis now) const;

  /// Drops the queued commands and the watches.
  void end_transaction();

  std::unique_ptr<Transaction> transaction;  // From MULTI to EXEC.
  std::unique_ptr<WatchedKeys> watched;
  Ration ration;

 private:
  friend class Engine;
  friend class Waiters;

  /// The reply that is being written, if it can be refused for its size.
  struct Refusable {
    size_t start;
    std::optional<uint64_t> effects;  // The count at the start of a write or a transaction.
    size_t largest_element = 0;       // It is not counted.
  };

  void enqueue_send();
  void before_growth(size_t size) override;

  Engine& engine_;
  Transport& transport_;
  Buffer input_;
  size_t parsed_ = 0;
  size_t last_read_size_ = 0;
  RequestParser parser_;
  Output output_{static_cast<Guard&>(*this)};
  size_t request_output_start_ = 0;
  std::optional<Refusable> refusable_;
  Output pushed_during_command_;
  RespReply reply_{output_};
  size_t backlog_ = 0;
  uint64_t bytes_sent_ = 0;
  uint64_t changes_shown_until_ = 0;  // The end of the last reply to a request that changed data, counted likewise.
  uint64_t awaited_position_ = 0;     // Of the last batch that its marked output shows.
  int releases_awaited_ = 0;
  Waiter* waiter_ = nullptr;
  bool running_ = false;
  bool shows_data_ = false;  // In its output since the last mark.
  bool send_requested_ = false;
  bool stalled_ = false;
  bool held_ = false;
  bool input_ended_ = false;
  bool closing_ = false;
  bool dropped_ = false;
};

}  // namespace millrace
