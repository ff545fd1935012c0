#include "broker/engine/waiters.h"

#include <algorithm>
#include <climits>
#include <set>

#include "broker/engine/stored_request.h"
#include "broker/limits/admission.h"

namespace millrace {
namespace {

// A longer timeout is as good as none, and would overflow the clock.
constexpr std::chrono::years longest_timeout{100};

StoredRequest with_pinned_words(Words original, const Wait& wait) {
  if (wait.pinned.empty()) return StoredRequest{original};
  std::vector<View> words{original.begin(), original.end()};
  for (const auto& [word, replacement] : wait.pinned) {
    // The words lie in the input in order, so their addresses are sorted.
    words[std::ranges::lower_bound(original, word.data(), {}, &View::data) - original.begin()] = replacement;
  }
  return StoredRequest{words};
}

}  // namespace

struct Waiters::Lane {
  const Type* type;
  Bytes name;
  bool compete;
  bool wake_if_gone;
  mutable std::list<Session*> sessions;

  bool has_producers() const { return type == nullptr; }
  // Producers sort last, so that they find the room that consumers have made.
  auto identity() const { return std::tuple{type ? int{type->id} : INT_MAX, View{name}, compete, wake_if_gone}; }
  bool operator<(const Lane& other) const { return identity() < other.identity(); }
};

struct Waiters::Queue final : Watcher {
  Queue(Waiters& owner, int database, View name) : waiters{owner}, db{database}, key{name} {}

  void on_change() override {
    changed = true;
    make_ready();
  }
  void on_bookkeeping() override { wake_producers(); }

  void make_ready() {
    if (!std::exchange(ready, true)) waiters.ready_.push_back(this);
  }
  void wake_producers() {
    if (producers() > 0) make_ready();
  }
  size_t producers() const {
    return !lanes.empty() && lanes.rbegin()->has_producers() ? lanes.rbegin()->sessions.size() : 0;
  }

  Waiters& waiters;
  int db;
  Bytes key;
  std::set<Lane> lanes;
  bool changed = false;       // If it is ready without this, only its producers are run.
  bool ready = false;         // The queue must stay, even if empty.
  bool being_served = false;  // So must its lanes.
};

struct Waiter {
  struct Place {
    Waiters::Queue* queue;
    std::set<Waiters::Lane>::iterator lane;
    std::list<Session*>::iterator entry;
  };

  StoredRequest request;
  std::function<void(Reply&)> answer;
  absl::InlinedVector<Place, 2> places;
  std::optional<std::multimap<Instant, Session*>::iterator> deadline;
  std::list<Waiter>::iterator self;
};

Waiters::Waiters(Engine& engine) : engine_{engine} {}
Waiters::~Waiters() = default;

BlockingStats Waiters::stats() const {
  BlockingStats stats{.keys = queues_.size()};
  for (const auto& [key, queue] : queues_) {
    stats.keys_that_wake_if_gone += std::ranges::any_of(queue->lanes, &Lane::wake_if_gone) ? 1 : 0;
    stats.producers += queue->producers();
  }
  return stats;
}

size_t Waiters::producers(int db, View key) const {
  const auto found = queues_.find(std::pair{db, key});
  return found == queues_.end() ? 0 : found->second->producers();
}

void Waiters::wake_producers() {
  for (const auto& [key, queue] : queues_) queue->wake_producers();
}

void Waiters::wake_producers(int db, View key) {
  if (const auto found = queues_.find(std::pair{db, key}); found != queues_.end()) found->second->wake_producers();
}

Waiters::Queue& Waiters::queue_for(int db, View key) {
  if (const auto found = queues_.find(std::pair{db, key}); found != queues_.end()) return *found->second;
  auto created = std::make_unique<Queue>(*this, db, key);
  Queue& queue = *created;
  queues_.emplace(std::pair{db, View{queue.key}}, std::move(created));
  engine_.keyspace().watch(db, key, queue);
  return queue;
}

void Waiters::park(Session& session, Words words, const Wait& wait) {
  Waiter& waiter = waiters_.emplace_front(Waiter{with_pinned_words(words, wait), wait.answer});
  waiter.self = waiters_.begin();
  session.waiter_ = &waiter;

  for (const View key : wait.keys) {
    Queue& queue = queue_for(session.db, key);
    const auto lane = queue.lanes.insert({wait.type, Bytes{wait.lane}, wait.compete, wait.wake_if_gone}).first;
    const bool named_twice = !lane->sessions.empty() && lane->sessions.back() == &session;
    if (!named_twice) waiter.places.push_back({&queue, lane, lane->sessions.insert(lane->sessions.end(), &session)});
  }

  if (const auto duration = wait.timeout.duration; duration.count() > 0 && duration < longest_timeout) {
    waiter.deadline = deadlines_.emplace_hint(deadlines_.end(), engine_.clock().monotonic() + duration, &session);
  }
}

void Waiters::cancel(Session& session) {
  const Waiter& waiter = *std::exchange(session.waiter_, nullptr);
  for (const auto& [queue, lane, entry] : waiter.places) {
    const bool was_first_producer = lane->has_producers() && entry == lane->sessions.begin();
    lane->sessions.erase(entry);
    // The next may need less room.
    if (was_first_producer && !queue->being_served) queue->wake_producers();
    if (lane->sessions.empty() && !queue->being_served) queue->lanes.erase(lane);
    prune(*queue);
  }
  if (waiter.deadline) deadlines_.erase(*waiter.deadline);
  waiters_.erase(waiter.self);
}

void Waiters::resume(Session& session) {
  cancel(session);
  engine_.resumable_.push_back(&session);
}

void Waiters::interrupt(Session& session, View error) {
  Bytes full;
  const Waiter& waiter = *session.waiter_;
  if (error.empty() && !waiter.places.empty() && waiter.places.front().lane->has_producers()) {
    const Queue& queue = *waiter.places.front().queue;
    error = full = engine_.admission().time_out(queue.db, queue.key);
  }
  Reply& reply = engine_.reply_for(session);
  if (error.empty()) {
    waiter.answer ? waiter.answer(reply) : reply.null_array();
  } else {
    engine_.send_error(reply, error);
  }
  session.last_command->stats.failed += !error.empty();
  resume(session);
}

void Waiters::prune(Queue& queue) {
  if (queue.ready || queue.being_served || !queue.lanes.empty()) return;
  engine_.keyspace().unwatch(queue.db, queue.key, queue);
  queues_.erase(queues_.find(std::pair{queue.db, View{queue.key}}));
}

void Waiters::serve_queues() {
  const auto takes_writes = [&](const Queue& queue) {
    return engine_.is_active() && engine_.keyspace().is_served(queue.db, KeyName{queue.db, queue.key}.hash);
  };
  // A woken command can make further keys ready, which join the end.
  for (size_t i = 0; i < ready_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    Queue& queue = *ready_[i];
    queue.ready = false;
    queue.being_served = true;
    const bool changed = std::exchange(queue.changed, false);
    for (const Lane& lane : queue.lanes) {
      if (lane.has_producers() ? takes_writes(queue) : changed) serve_lane(queue, lane);
    }
    std::erase_if(queue.lanes, [](const Lane& lane) { return lane.sessions.empty(); });
    queue.being_served = false;
    prune(queue);
  }
  ready_.clear();
}

void Waiters::serve_lane(const Queue& queue, const Lane& lane) {
  const KeyName key{queue.db, queue.key};
  for (auto next = lane.sessions.begin(); next != lane.sessions.end();) {
    const Value* value = engine_.keyspace().find(key);
    const bool is_gone = value == nullptr || &value->type() != lane.type;
    if (is_gone && !lane.wake_if_gone && !lane.has_producers()) return;

    Session& session = **next++;
    // Its end may be waiting unread behind the request that brought the job.
    if (session.is_closing() || session.transport_.has_hung_up()) {
      cancel(session);
      session.close();
    } else if (engine_.execute(session, session.waiter_->request.words()) == nullptr) {
      resume(session);
    } else if (lane.compete) {
      return;
    }
  }
}

void Waiters::expire() {
  if (deadlines_.empty()) return;
  const Instant now = engine_.clock().monotonic();
  while (!deadlines_.empty() && deadlines_.begin()->first <= now) interrupt(*deadlines_.begin()->second, {});
}

std::optional<Instant> Waiters::next_deadline() const {
  if (deadlines_.empty()) return std::nullopt;
  return deadlines_.begin()->first;
}

}  // namespace millrace
