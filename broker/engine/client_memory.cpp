// The part of the engine that bounds what clients' requests and replies take of its memory.

#include <spdlog/spdlog.h>

#include <algorithm>

#include "broker/engine/engine.h"
#include "broker/engine/transaction.h"
#include "broker/engine/waiters.h"
#include "broker/shortage/rationing.h"

namespace millrace {
namespace {

constexpr size_t too_little_to_drop = 4 * kib;

size_t requests_held_by(const Session& session) {
  // They go with the session at the end of the batch.
  if (session.is_closing()) return 0;
  return session.unread_input() + (session.transaction ? session.transaction->memory : 0);
}

size_t memory_held_by(const Session* session) { return requests_held_by(*session) + session->unsent_output(); }

}  // namespace

// Output is held until the commit, so a reply can still be taken back. But one that shows effects must be sent.
void Session::before_growth(size_t size) {
  if (!refusable_) return;
  auto& [start, effects, largest] = *refusable_;
  largest = std::max(largest, size);
  const size_t limit = engine_.options().client_memory / 2;
  if (output_.size() - start + size - largest <= limit) return;
  if (effects && effects != engine_.keyspace().stats().effects) return;
  output_.truncate(start);
  throw ReplyTooLarge{
      fmt::format("ERR the reply would pass {} bytes, the most that maxmemory allows; ask for it in parts", limit)};
}

// A client that does not read its replies gets no more until it does. Its requests are still read, since some clients
// write a whole pipeline first. In a shortage this also splits a long pipeline of moves into batches that the reserve
// can take.
size_t Engine::max_unsent_replies(const Session& session) const {
  if (!session.authenticated) return kib;
  const bool is_held_back = is_output_crowded_ || rationing_->is_on();
  return is_held_back ? 16 * kib : std::min(16 * mib, options_.client_memory / 2);
}

void Engine::review_client_memory() {
  const size_t limit = options_.client_memory;
  traffic_at_review_ = stats_.bytes_in + Output::usage().allocated;
  size_t requests = 0;
  for (const auto& [id, session] : sessions_) requests += requests_held_by(*session);
  // Published messages are shared, so adding up the sessions' output would count them many times.
  const auto total = [&] { return requests + Output::usage().held; };
  is_output_crowded_ = total() > limit / 4;
  if (total() <= limit) return;

  std::vector<Session*> holders;
  size_t spared = 0;
  for (const auto& [id, session] : sessions_) {
    if (session->awaits_reply_to_change()) {
      spared += memory_held_by(session);
    } else if (!session->running_ && !session->dropped_) {
      holders.push_back(session);
    }
  }
  if (holders.empty()) return;
  std::ranges::sort(holders, std::greater{}, memory_held_by);
  // The largest is spared too, so that one value of any size that is allowed can pass.
  spared += memory_held_by(holders.front());
  for (Session* session : std::span{holders}.subspan(1)) {
    if (total() <= limit + spared || memory_held_by(session) < too_little_to_drop) break;
    requests -= requests_held_by(*session);
    evict(*session);
  }
}

void Engine::evict(Session& session) {
  spdlog::warn("Dropping client id={} addr={} name={}: it holds {} bytes, and all clients together may hold {}",
               session.id, session.address, session.name, memory_held_by(&session), options_.client_memory);
  if (session.is_blocked()) waiters_->cancel(session);
  session.end_transaction();
  if (session.output_.empty()) {
    send_error(session.reply_, "OOM clients' requests and replies take more memory than maxmemory allows them");
    session.close();
  } else {
    session.output_.consume(session.output_.size());
    session.drop();
  }
}

}  // namespace millrace
