#pragma once

#include <absl/container/flat_hash_map.h>

#include <list>
#include <map>

#include "broker/engine/engine.h"

namespace millrace {

/// The blocked sessions: who waits on which key, in what order and until when.
class Waiters {
 public:
  explicit Waiters(Engine& engine);
  ~Waiters();

  size_t size() const { return waiters_.size(); }
  BlockingStats stats() const;
  size_t producers(int db, View key) const;

  void park(Session& session, Words words, const Wait& wait);
  /// Runs again the commands that wait on keys that have changed.
  void serve_ready() {
    if (!ready_.empty()) serve_queues();
  }
  bool has_ready() const { return !ready_.empty(); }
  /// Makes ready every key that has parked producers.
  void wake_producers();
  void wake_producers(int db, View key);
  /// Times out those whose deadline has passed.
  void expire();
  std::optional<Instant> next_deadline() const;
  /// Ends a wait with `error`, or as a timeout if that is empty.
  void interrupt(Session& session, View error);
  /// Ends a wait with no reply.
  void cancel(Session& session);

 private:
  friend struct Waiter;
  struct Lane;
  struct Queue;

  Queue& queue_for(int db, View key);
  void serve_queues();
  void serve_lane(const Queue& queue, const Lane& lane);
  void resume(Session& session);
  void prune(Queue& queue);

  Engine& engine_;
  std::list<Waiter> waiters_;
  absl::flat_hash_map<std::pair<int, View>, std::unique_ptr<Queue>> queues_;  // Each key points into its queue.
  std::vector<Queue*> ready_;
  std::multimap<Instant, Session*> deadlines_;
};

}  // namespace millrace
