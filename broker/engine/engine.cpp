#include "broker/engine/engine.h"

#include <fmt/format.h>

#include <algorithm>

#include "broker/access/users.h"
#include "broker/diagnostics/diagnostics.h"
#include "broker/engine/waiters.h"
#include "broker/limits/admission.h"
#include "broker/shortage/evictor.h"
#include "broker/shortage/rationing.h"
#include "broker/store/page_pool.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;

constexpr RequestLimits limits_before_auth{
    .max_words = 10, .max_word_size = access::max_password_size, .max_request_size = access::max_password_size + kib};

// Below this, handing a batch to another thread costs more than the engine gains by working on.
constexpr size_t min_overlapped_batch = 160 * kib;

// What a batch may spend on work that no client is waiting for.
constexpr size_t nodes_freed_per_batch = 2048;
constexpr Duration alarm_slice = 500us;
constexpr int max_alarms_per_batch = 1024;
// Alarms that outrun the disk would make batches ever larger, and every client waits for those.
constexpr size_t max_logged_by_alarms = 256 * kib;
// So would all the clients that were held for slow followers, which acknowledge only whole batches.
constexpr size_t max_logged_by_resumed = mib;
// Sleep is measured on the monotonic clock, so this bounds how late a step of the wall clock makes an alarm.
constexpr Millis max_sleep_before_alarm = 1000;

constexpr Duration pause_for_space = 50ms;

struct NoJournal final : Journal {
  bool commit() override { return true; }
  size_t bytes_to_sync() const override { return 0; }
  void start_commit(const std::function<void()>& /*wake*/) override {}
  bool is_committing() override { return false; }
  bool is_waiting_for_space() const override { return false; }
  Shortage shortage_for(size_t /*bytes*/) override { return {}; }
  bool holds_snapshot() const override { return false; }
  void maintain() override {}
  std::optional<Instant> next_maintenance() const override { return std::nullopt; }
} no_journal;

}  // namespace

Engine::Engine(const Registry& registry, const Clock& clock, Random& random, EngineOptions options)
    : registry_{registry},
      clock_{clock},
      random_{random},
      pages_{PagePool::of_thread()},
      options_{std::move(options)},
      journal_{&no_journal},
      waiters_{std::make_unique<Waiters>(*this)},
      admission_{std::make_unique<limits::Admission>(*this, *waiters_)},
      rationing_{std::make_unique<shortage::Rationing>(*this)},
      evictor_{std::make_unique<shortage::Evictor>(*this)} {
  running_ = &internal_;  // An import replays scripts, and has no client.
  users_ = std::make_unique<access::Users>(*this);
  diagnostics_ = std::make_unique<diagnostics::Diagnostics>(*this);
}

// The transports own the sessions, which may outlast the keyspace that they watch.
Engine::~Engine() {
  for (const auto& [id, session] : sessions_) session->end_transaction();
}

void Engine::commit_to(Journal* journal) { journal_ = journal ? journal : &no_journal; }

void Engine::open(Session& session) {
  ++stats_.connections;
  session.id = ++last_session_id_;
  users_->log_out(session);
  session.connected_at = session.active_at = clock_.unix_millis();
  sessions_.emplace(session.id, &session);
}

void Engine::receive(Session& session, size_t size) {
  stats_.bytes_in += size;
  if (session.closing_ || !serving_) return;
  session.input_.advance(size);
  session.last_read_size_ = size;
  keyspace_.set_rough_time(session.active_at = clock_.unix_millis());
  serve(session);
}

void Engine::end_input(Session& session) {
  session.input_ended_ = true;
  serve(session);
}

void Engine::serve(Session& session) {
  if (session.running_) return;  // It is the one that keeps the engine busy, and will go on by itself.
  diagnostics_->stopwatch.interrupt();
  try {
    run_requests(session);
  } catch (const ProtocolError& error) {
    if (session.is_blocked()) waiters_->cancel(session);
    send_error(session.reply_, fmt::format("ERR Protocol error: {}", error.what()));
    session.close();
  }
  if (session.input_ended_ && !session.stalled_) session.close();
  if (!session.output_.empty()) session.request_send();
}

void Engine::run_requests(Session& session) {
  review_client_memory_if_due();
  while (!session.is_blocked() && !session.held_ && !session.closing_ && serving_) {
    session.stalled_ = session.output_.size() > max_unsent_replies(session);
    if (session.stalled_) break;
    const View input = session.input_.view().substr(session.parsed_);
    const size_t size = session.parser_.parse(input, session.authenticated ? options_.limits : limits_before_auth);
    if (size == 0) return;
    const Words words = session.parser_.words();
    if (input.front() != '*' && !words.empty()) refuse_if_http(session, words);
    if (holds_requests() && !words.empty() && hold_if_paused(session, words)) [[unlikely]]
      break;

    session.parsed_ += size;
    if (words.empty()) continue;
    if (const auto wait = execute(session, words)) waiters_->park(session, words, *wait);
    if (!is_busy()) waiters_->serve_ready();
    review_client_memory_if_due();
  }
  if (!session.authenticated && session.unread_input() > limits_before_auth.max_request_size) session.drop();
  if (session.unread_input() > options_.limits.max_request_size) {
    throw ProtocolError{"waiting requests are larger than client-query-buffer-limit"};
  }
}

Histogram Engine::command_times() const {
  Histogram all;
  for (const Command& command : registry_.commands()) all.add(command.stats.times);
  return all;
}

size_t Engine::blocked_sessions() const { return waiters_->size() + held_.size(); }

BlockingStats Engine::blocking_stats() const { return waiters_->stats(); }

size_t Engine::parked_producers(int db, View key) const { return waiters_->producers(db, key); }

void Engine::unblock(Session& session, View error) { waiters_->interrupt(session, error); }

void Engine::forget(Session& session) {
  session.end_transaction();
  for (const auto& hook : forget_hooks_) hook(session);
}

void Engine::stop_serving() { serving_ = false; }

bool Engine::is_flushed() const {
  return std::ranges::all_of(sessions_, [](const auto& entry) {
    return entry.second->output_.empty() && entry.second->transport_.is_flushed();
  });
}

void Engine::finish_batch() {
  diagnostics::LatencyMonitor& latency = diagnostics_->latency;
  if (replication_) {
    waiters_->serve_ready();  // Later the service may be one in which a pop is answered and then undone.
    replication_->before_commit();
    release_committed();
  }
  if (overlapping_ && journal_->is_waiting_for_space()) [[unlikely]]
    wait_for_space();
  if (pause_ && pause_->until <= clock_.monotonic()) unpause();
  if (is_active()) latency.measure("alarms", [&] { ring_alarms(); });
  admission_->held_lines().sweep();
  waiters_->expire();
  diagnostics_->stopwatch.interrupt();
  waiters_->serve_ready();
  resume_sessions();
  if (is_active()) latency.measure("eviction", [&] { evictor_->run(); });
  if (!overlapping_ || !journal_->is_committing()) commit_and_release();
  latency.measure("maintenance", [&] { journal_->maintain(); });
  if (replication_) {
    replication_->after_commit();
    release_committed();
  }
  rationing_->update();
  Node::collect_garbage(nodes_freed_per_batch);
}

void Engine::commit_earlier_commands() {
  if (keyspace_.stats().effects == effects_before_command_) journal_->commit();
}

void Engine::wait_for_space() {
  // A job that was popped now would be lost if its worker gave up on the reply.
  pause({clock_.monotonic() + pause_for_space, true});
  if (serving_ || !std::ranges::all_of(sessions_, [](const auto& entry) { return entry.second->dropped_; })) return;
  // The server is stopping, and none of this output will leave.
  release(committing_);
  release_if([](const Session& /*session*/) { return true; });
}

bool Engine::serve_while_busy(View busy_error) {
  Session* const busy_session = running_;
  busy_session->request_send();
  // If the batch holds only whole commands, the clients that came before this one need not wait for it.
  if (keyspace_.stats().effects == effects_before_command_ && journal_->commit()) {
    release(committing_);
    release_if([&](const Session& session) { return &session != busy_session; });
  }

  // The output that is still waiting may show what is not committed. Its sessions stay marked, so they cannot join
  // the list of those that have only been told to come back later.
  const auto uncommitted = std::exchange(sending_, {});
  busy_error_ = busy_error;
  const bool go_on = !poll_clients_ || poll_clients_();
  busy_error_ = {};
  running_ = busy_session;
  release_if([](const Session& session) { return session.releases_awaited_ == 0; });
  sending_.insert(sending_.end(), uncommitted.begin(), uncommitted.end());
  return go_on;
}

void Engine::release_if(const std::function<bool(const Session&)>& is_committed) {
  std::vector<Release> releases;
  for (Session* session : std::exchange(sending_, {})) {
    is_committed(*session) ? releases.push_back(mark_output(*session)) : sending_.push_back(session);
  }
  release(releases);
}

void Engine::resume_sessions() {
  // Serving one can wake others, which join the end.
  while (!resumable_.empty() && !(replication_ && journal_->bytes_to_sync() >= max_logged_by_resumed)) {
    Session& session = *resumable_.front();
    resumable_.pop_front();
    serve(session);
  }
}

void Engine::ring_alarms() {
  if (keyspace_.next_alarm() == never && !clock_watch_.is_ringing()) return;
  clock_watch_.look();
  const Instant deadline = clock_.monotonic() + alarm_slice;
  for (int rung = 0; rung < max_alarms_per_batch && clock_.monotonic() < deadline; ++rung) {
    if (logged_by_alarms_ >= max_logged_by_alarms) break;
    const size_t logged = journal_->bytes_to_sync();
    time_.thaw();
    if (keyspace_.next_alarm() > now()) break;
    const auto [db, name] = keyspace_.take_alarm();
    const KeyName key{db, name};
    if (!keyspace_.is_served(db, key.hash)) {
      keyspace_.put_off_alarm(name);
      continue;
    }
    keyspace_.events().begin_command({});
    if (const Value* value = keyspace_.open(key, Intent::write)) {
      if (const auto& handler = registry_.alarm_for(value->type())) handler(keyspace_, db, name);
    }
    if (Value* value = keyspace_.edit(key)) keyspace_.arm(db, *value);
    logged_by_alarms_ += journal_->bytes_to_sync() - logged;
    diagnostics_->stopwatch.interrupt();
    waiters_->serve_ready();
  }
}

bool Engine::should_finish_batch() {
  return journal_->bytes_to_sync() >= min_overlapped_batch && !journal_->is_committing();
}

void Engine::commit_and_release() {
  note_commit_end();
  logged_by_alarms_ = 0;
  committed_.swap(committing_);
  for (Session* session : sending_) committing_.push_back(mark_output(*session));
  sending_.clear();
  // Releasing the previous batch's replies is work enough to overlap with a batch of any size.
  overlapping_ = journal_->bytes_to_sync() >= (committed_.empty() ? min_overlapped_batch : 1);
  if (journal_->bytes_to_sync() > 0) commit_started_ = clock_.monotonic();
  if (overlapping_) journal_->start_commit(wake_);
  release(committed_);
  if (overlapping_) return;
  overlapping_ = !journal_->commit();
  if (overlapping_) return wait_for_space();
  note_commit_end();
  release(committing_);
}

void Engine::note_commit_end() {
  if (!commit_started_) return;
  const Duration time = clock_.monotonic() - *std::exchange(commit_started_, std::nullopt);
  stats_.commit_times.add(time);
  diagnostics_->latency.note("commit", time);
}

// What a session writes from now on may show a later batch, so it is not part of this release.
Engine::Release Engine::mark_output(Session& session) const {
  session.send_requested_ = false;
  ++session.releases_awaited_;
  // A wait that times out shows data too.
  if (replication_ && std::exchange(session.shows_data_, session.is_blocked())) {
    session.awaited_position_ = replication_->horizon();
  }
  return {&session, session.bytes_sent_ + session.output_.size(), session.awaited_position_};
}

void Engine::release(std::vector<Release>& releases) {
  const uint64_t committed = replication_ ? replication_->committed() : 0;
  for (const Release& each : releases) {
    Session& session = *each.session;
    if (each.position > committed && !session.dropped_) {
      replicating_.push_back(each);
      continue;
    }
    const uint64_t output_end = std::max(each.end, session.bytes_sent_);  // A later release may have come first.
    const size_t unsent = session.output_.size();
    if (!session.dropped_) session.transport_.send(session.output_, output_end - session.bytes_sent_);
    session.bytes_sent_ += unsent - session.output_.size();
    stats_.bytes_out += unsent - session.output_.size();
    session.backlog_ = output_end - session.bytes_sent_;

    const bool is_listed = --session.releases_awaited_ > 0 || session.send_requested_;
    if (!is_listed && (session.dropped_ || (session.closing_ && session.output_.empty()))) {
      end(session);
    } else if (session.stalled_ && session.output_.size() <= max_unsent_replies(session) / 2) {
      resumable_.push_back(&session);
    }
  }
  releases.clear();
}

void Engine::end(Session& session) {
  if (session.is_blocked()) waiters_->cancel(session);
  session.send_requested_ = true;  // So that nothing lists it again.
  forget(session);
  sessions_.erase(session.id);
  std::erase(resumable_, &session);
  if (session.held_) std::erase(held_, &session);
  session.transport_.close();
}

std::optional<Instant> Engine::next_deadline() const {
  if (waiters_->has_ready()) return Instant::min();
  if (!resumable_.empty() || (overlapping_ ? !journal_->is_committing() : !sending_.empty()) || Node::has_garbage())
    return Instant::min();
  std::optional<Instant> deadline = waiters_->next_deadline();
  deadline = earliest(deadline, journal_->next_maintenance());
  if (replication_) deadline = earliest(deadline, replication_->next_deadline());
  if (pause_) return earliest(deadline, pause_->until);
  if (!is_active()) return deadline;
  if (clock_watch_.is_ringing() || evictor_->is_behind()) return Instant::min();
  if (const Millis alarm = keyspace_.next_alarm(); alarm != never && logged_by_alarms_ < max_logged_by_alarms) {
    const std::chrono::milliseconds wake{std::min(alarm, clock_.unix_millis() + max_sleep_before_alarm)};
    const Duration sleep = wake - clock_.wall();
    deadline = earliest(deadline, clock_.monotonic() + sleep);
  }
  return deadline;
}

}  // namespace millrace
