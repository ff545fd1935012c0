#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "broker/base/random.h"
#include "broker/commands/registry.h"
#include "broker/engine/clock_watch.h"
#include "broker/engine/journal.h"
#include "broker/engine/replication.h"
#include "broker/engine/routing.h"
#include "broker/engine/session.h"

namespace millrace {

class PagePool;
class Waiters;
namespace access {
class Users;
}
namespace diagnostics {
class Diagnostics;
}
namespace limits {
class Admission;
}
namespace shortage {
class Evictor;
class Rationing;
}  // namespace shortage

struct EngineOptions {
  RequestLimits limits;
  /// What all clients' requests and replies may take, besides the client that has most. One reply may take half.
  size_t client_memory = SIZE_MAX / 2;
};

struct EngineStats {
  uint64_t commands = 0;
  uint64_t errors = 0;
  std::map<Bytes, uint64_t, std::less<>> errors_by_code;
  uint64_t connections = 0;
  uint64_t rejected_connections = 0;
  uint64_t bytes_in = 0;
  uint64_t bytes_out = 0;
  uint64_t queue_refusals = 0;
  uint64_t queue_overshoot = 0;
  uint64_t shortage_refusals = 0;
  uint64_t http_refusals = 0;
  /// How long each batch that had to be synced took to commit.
  Histogram commit_times;
};

struct BlockingStats {
  size_t keys = 0;
  size_t keys_that_wake_if_gone = 0;
  size_t producers = 0;
};

struct Pause {
  Instant until;
  bool writes_only = false;
};

/// Runs clients' commands on the keyspace, and holds their replies back until what they show is committed.
///
/// Its owner's loop is: `receive` from every ready client, `finish_batch`, and sleep until `next_deadline`.
class Engine {
 public:
  Engine(const Registry& registry, const Clock& clock, Random& random, EngineOptions options);
  ~Engine();

  /// Null is for while there is no data, and so no service.
  void commit_to(Journal* journal);

  void open(Session& session);
  /// Takes `size` bytes that were read into `Session::input_room`, and runs the requests that they complete.
  void receive(Session& session, size_t size);
  /// The client will send nothing more.
  void end_input(Session& session);
  /// Runs timeouts and alarms that are due, commits, and only then lets output go. This is the one gate.
  void finish_batch();
  /// Whether `finish_batch` should not wait for the other ready clients, since that would leave the disk idle.
  bool should_finish_batch();
  /// `wake` is called on another thread when `finish_batch` has replies to release.
  void wake_with(std::function<void()> wake) { wake_ = std::move(wake); }
  /// Commits what came before the running command, so that a restore can stop between the two. It does nothing once the
  /// command, or the transaction or script that it is part of, has had an effect.
  void commit_earlier_commands();
  /// Runs no more requests or alarms. Output goes on leaving: a reply may hold a job that is no longer in its queue.
  void stop_serving();
  /// Whether every client has taken all its output.
  bool is_flushed() const;
  /// When the engine next has work even if no client sends anything. It may have passed.
  std::optional<Instant> next_deadline() const;

  /// The time, frozen for the length of a command, transaction, script or alarm.
  Millis now() { return time_.now(); }
  /// Has `now` read the clock again, for a tool that runs commands with no client.
  void thaw_time() { time_.thaw(); }
  const Clock& clock() const { return clock_; }
  Random& random() { return random_; }
  Keyspace& keyspace() { return keyspace_; }
  const Registry& registry() const { return registry_; }
  const EngineOptions& options() const { return options_; }
  void set_options(EngineOptions options) { options_ = std::move(options); }
  EngineStats& stats() { return stats_; }
  /// How long commands took to run, all together. Each one's own times are in its `stats`.
  Histogram command_times() const;
  access::Users& users() { return *users_; }
  diagnostics::Diagnostics& diagnostics() { return *diagnostics_; }
  limits::Admission& admission() { return *admission_; }
  shortage::Rationing& rationing() { return *rationing_; }
  shortage::Evictor& evictor() { return *evictor_; }
  Journal& journal() { return *journal_; }

  /// By id, and so by age.
  const std::map<uint64_t, Session*>& sessions() const { return sessions_; }
  /// Those that wait for a key, or for the end of a pause.
  size_t blocked_sessions() const;
  BlockingStats blocking_stats() const;
  /// Those that wait for room in a full queue.
  size_t parked_producers(int db, View key) const;
  /// Ends a blocked session's wait with `error`, or as a timeout would if that is empty.
  void unblock(Session& session, View error);
  /// Has the features drop what they hold for a session, such as its subscriptions: at its end, and for RESET.
  void forget(Session& session);
  void on_forget(std::function<void(Session&)> hook) { forget_hooks_.push_back(std::move(hook)); }

  /// Holds requests back, and rings no alarm. A pause that is under way can only grow longer or stricter.
  void pause(Pause wanted);
  void unpause();

  /// From now on, a reply that shows data also waits until other nodes have that data.
  void replicate_with(Replication& replication) { replication_ = &replication; }
  const Service& service() const { return service_; }
  void set_service(Service service);
  /// Sends the replies that are committed, and drops the clients that wait for others: their writes may or may not
  /// last, which no error could say. Returns false, having done nothing, while the log waits for space. Only
  /// `before_commit` may call it.
  bool drop_uncommitted();
  /// For a node that has stopped leading. Blocked consumers get `error`. If that is empty, every client is closed, and
  /// so looks for the leader again.
  void stand_down(View error);
  /// Answers what has arrived, while the data is being loaded and the service is none.
  void serve_while_loading();

  bool is_in_cluster() const { return routing_.has_value(); }
  /// Clients that are blocked on a slot that has gone are redirected.
  void set_routing(Routing routing);
  /// Refuses unless the caller may have the broker run this request later, as for a scheduled message.
  void check_delegated(const Call& call, Words request);

  /// Parses a request without running it, and returns its keys. Refuses it as running it would for bad
  /// arguments.
  std::vector<KeyUse> inspect(int db, Words words);
  /// Runs a command on the broker's own behalf, and discards its reply. It must not block. Throws its CommandError.
  void run_internal(int db, Words words);
  /// Runs a command as a part of the transaction or script that is running: at the same instant, in the same batch,
  /// with no waiter served before the whole has ended, and with a null in place of a wait. Throws its CommandError.
  void run_nested(Origin origin, Session& session, Reply& reply, const Command& command, Words words);
  /// Runs `work` in place of a request, for a client inside this process: at one fresh instant, and free to call
  /// `run_nested`. It is refused while a script is busy or the server stops, and one that `writes` during a pause.
  void run_errand(Session& session, bool writes, const std::function<void()>& work);
  /// The session whose request is running, or ran last. A script's commands have a session of their own.
  const Session& caller() const { return *running_; }
  /// Sends an error and counts it.
  void send_error(Reply& reply, View message);

  /// A command that is taking long calls this every few milliseconds. It answers the other clients' requests with
  /// `busy_error`, but for those declared `while_busy`, and commits none of its effects. Returns false if the server is
  /// to stop.
  bool serve_while_busy(View busy_error);
  /// `poll` feeds the engine what has arrived, without waiting, and returns false if the server is to stop.
  void poll_clients_with(std::function<bool()> poll) { poll_clients_ = std::move(poll); }

 private:
  friend class Session;
  friend class Waiters;

  /// A session's output up to a place, counted from its first byte ever.
  struct Release {
    Session* session;
    uint64_t end;
    uint64_t position;  // Of the last batch that it shows. Zero if there are no other nodes.
  };

  void serve(Session& session);
  void run_requests(Session& session);
  bool holds_requests() const { return pause_ || service_.level == Service::Level::held || holds_slots_; }
  /// Whether the engine may change data of its own accord.
  bool is_active() const { return serving_ && !pause_ && service_.level == Service::Level::full; }
  bool hold_if_paused(Session& session, Words words);
  bool must_wait(const Session& session, const Command& command, Words words);
  void resume_held();
  std::optional<HashSlot> slot_named_by(const Command& command, Words words);
  std::optional<HashSlot> slot_of(const Session& session, const Command& command, Words words);
  bool can_run_in(HashSlot slot, const Session& session, const Command& command) const;
  void route(Session& session, Origin origin, const Command& command, Words words);
  void check_served(Session& session, Origin origin, const Command& command, Words words);
  Reply& reply_for(Session& session);
  std::unique_ptr<Wait> execute(Session& session, Words words);
  const Command* admit(Session& session, Words words);
  void check_allowed(const Session& session, const Command& command) const;
  void enqueue(Session& session, const Command& command, Words words);
  void run(Call& call);
  void run_admitted(Call& call);
  void refuse_if_http(const Session& session, Words words);
  void note_commit_end();
  bool is_busy() const { return !busy_error_.empty(); }
  size_t max_unsent_replies(const Session& session) const;
  void review_client_memory_if_due() {
    if (stats_.bytes_in + Output::usage().allocated - traffic_at_review_ > options_.client_memory / 16) [[unlikely]]
      review_client_memory();
  }
  void review_client_memory();
  void evict(Session& session);
  void resume_sessions();
  void ring_alarms();
  void wait_for_space();
  void commit_and_release();
  void release_if(const std::function<bool(const Session&)>& is_committed);
  void release_committed();
  Release mark_output(Session& session) const;
  void release(std::vector<Release>& releases);
  void end(Session& session);

  const Registry& registry_;
  const Clock& clock_;
  Random& random_;
  PagePool& pages_;
  EngineOptions options_;
  EngineStats stats_;
  FrozenTime time_{clock_};
  Keyspace keyspace_{time_};
  ClockWatch clock_watch_{clock_, keyspace_};
  Journal* journal_;
  Replication* replication_ = nullptr;
  Service service_;
  bool holds_slots_ = false;
  std::vector<KeyUse> routed_keys_;
  std::unique_ptr<Waiters> waiters_;
  std::unique_ptr<limits::Admission> admission_;
  std::unique_ptr<shortage::Rationing> rationing_;
  std::unique_ptr<shortage::Evictor> evictor_;
  std::unique_ptr<access::Users> users_;
  std::unique_ptr<diagnostics::Diagnostics> diagnostics_;
  std::optional<Instant> commit_started_;
  std::optional<Instant> http_reported_;
  Session internal_{*this};
  Session* running_ = nullptr;
  uint64_t effects_before_command_ = 0;
  View busy_error_;
  std::function<bool()> poll_clients_;
  std::map<uint64_t, Session*> sessions_;
  uint64_t last_session_id_ = 0;
  std::optional<Pause> pause_;
  std::vector<Session*> held_;       // By the pause.
  std::vector<Session*> sending_;    // With output that waits for the open batch.
  std::vector<Release> committing_;  // Output that waits for the batch on its way to the disk.
  std::vector<Release> committed_;
  std::vector<Release> replicating_;  // Output that is on this disk, and waits for other nodes.
  uint64_t traffic_at_review_ = 0;    // The bytes that had passed through clients' buffers.
  bool is_output_crowded_ = false;
  size_t logged_by_alarms_ = 0;  // In the open batch.
  bool overlapping_ = false;
  bool serving_ = true;
  std::function<void()> wake_ = [] {};
  std::deque<Session*> resumable_;  // No longer blocked or stalled, and perhaps with requests waiting.
  std::vector<std::function<void(Session&)>> forget_hooks_;
  std::optional<Routing> routing_;
};

}  // namespace millrace
