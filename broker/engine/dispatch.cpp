// The part of the engine that takes one request to its handler.

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include <cassert>

#include "broker/access/users.h"
#include "broker/diagnostics/diagnostics.h"
#include "broker/engine/engine.h"
#include "broker/engine/transaction.h"
#include "broker/limits/admission.h"
#include "broker/shortage/rationing.h"
#include "broker/store/page_pool.h"

namespace millrace {
namespace {

// Scripts can make up error codes.
constexpr size_t max_error_codes = 128;

}  // namespace

Reply& Engine::reply_for(Session& session) {
  if (!session.is_muted()) [[likely]]
    return session.reply_;
  internal_.output_.clear();
  return internal_.reply_;
}

std::unique_ptr<Wait> Engine::execute(Session& session, Words words) {
  // A woken command was admitted when it first came.
  const Command* command = session.is_blocked() ? session.last_command : admit(session, words);
  if (command == nullptr) return nullptr;
  if (!is_busy()) {
    time_.thaw();
    effects_before_command_ = keyspace_.stats().effects;
  }

  Call call{*this, keyspace_, session, reply_for(session), *command, words, session.db, Origin::client};
  const size_t output_before = session.output_.size();
  running_ = &session;
  session.request_output_start_ = output_before;
  session.running_ = true;
  try {
    run(call);
    if (keyspace_.stats().effects != effects_before_command_) {
      session.changes_shown_until_ = session.bytes_sent_ + session.output_.size();
      rationing_->note_reply(*command, session.output_.size() - output_before);
    }
  } catch (const CommandError& error) {
    assert(session.output_.size() == output_before);
    send_error(call.reply, error.what());
  }
  session.running_ = false;
  if (!is_busy()) keyspace_.undo();
  if (Output& pushed = session.pushed_during_command_; !pushed.empty()) [[unlikely]] {
    session.output_.share(pushed);
    pushed.clear();
  }
  return std::move(call.wait);
}

// Returns the command to run now, or null if the request has been refused or queued.
const Command* Engine::admit(Session& session, Words words) {
  if (session.replies == Replies::skip_this) session.replies = Replies::on;
  if (session.replies == Replies::skip_next) session.replies = Replies::skip_this;
  const Command* command = nullptr;
  try {
    session.last_command = command = &registry_.identify(words);
    if (!command->accepts(words.size())) refuse_arity(command->id);
    check_allowed(session, *command);
    if (!session.transaction) [[likely]]
      return command;
    if (!command->has(Flags::unqueued)) check_served(session, Origin::client, *command, words);
    users_->check(session, Origin::client, *command, words, false);
    if (command->has(Flags::unqueued)) return command;
    enqueue(session, *command, words);
  } catch (const CommandError& error) {
    if (command) ++command->stats.rejected;
    if (command && command->id == "exec") {
      session.end_transaction();
      View reason = error.what();
      if (reason.starts_with("ERR ")) reason.remove_prefix(4);
      send_error(reply_for(session), fmt::format("EXECABORT Transaction discarded because of: {}", reason));
      return nullptr;
    }
    if (session.transaction) *session.transaction = {.refused = true};
    send_error(reply_for(session), error.what());
  }
  return nullptr;
}

void Engine::check_allowed(const Session& session, const Command& command) const {
  if (!session.authenticated && !command.has(Flags::before_auth)) refuse("NOAUTH Authentication required.");
  if (session.is_subscribed() && session.protocol() == Protocol::resp2 && !command.has(Flags::while_subscribed)) {
    refuse(
        fmt::format("ERR Can't execute '{}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed "
                    "in this context",
                    command.id));
  }
  if (is_busy() && !command.has(Flags::while_busy)) refuse(busy_error_);
}

void Engine::enqueue(Session& session, const Command& command, Words words) {
  Transaction& transaction = *session.transaction;
  if (!transaction.refused) {
    transaction.queue.push_back({&command, StoredRequest{words}});
    transaction.memory += sizeof(Transaction::Queued) + transaction.queue.back().request.memory();
    if (transaction.memory > options_.limits.max_request_size) {
      refuse("ERR the transaction is larger than client-query-buffer-limit");
    }
  }
  reply_for(session).status("QUEUED");
}

// Every command comes through here when it is about to run, so a user's rules hold as they are at that moment: in a
// transaction, in a script, and after a wait.
void Engine::run(Call& call) {
  const Session& session = call.session;
  const Command& command = call.command;
  CommandStats& stats = command.stats;
  if (session.user != nullptr && !session.user->is_unrestricted()) [[unlikely]] {
    absl::Cleanup reject = [&] { ++stats.rejected; };
    users_->check(session, call.origin, command, call.words, true);
    std::move(reject).Cancel();
  }
  if (replication_) {
    absl::Cleanup reject = [&] { ++stats.rejected; };
    check_served(call.session, call.origin, command, call.words);
    std::move(reject).Cancel();
    if (call.origin != Origin::broker) running_->shows_data_ |= command.uses_data();
  }
  const bool is_new = !session.is_blocked();
  stats.calls += is_new;
  stats_.commands += is_new;
  keyspace_.allow_touches(!session.no_touch || command.id == "touch");
  diagnostics::Diagnostics& watchers = *diagnostics_;
  // EXEC is shown after the commands that it runs.
  if (watchers.has_monitors() && is_new && command.id != "exec") [[unlikely]]
    watchers.show_to_monitors(call);

  const uint64_t fetches = pages_.fetches();
  const auto lap = watchers.stopwatch.begin(stats);
  const auto finish = [&] {
    // A command that waits is timed when it has its answer.
    if (call.wait && call.origin == Origin::client) return;
    const bool is_from_client = call.origin == Origin::client || call.origin == Origin::transaction;
    if (const auto time = watchers.stopwatch.end(lap, stats, is_from_client); time && is_from_client) [[unlikely]]
      watchers.note(call, *time, pages_.fetches() != fetches);
    if (watchers.has_monitors() && command.id == "exec") [[unlikely]]
      watchers.show_to_monitors(call);
  };
  try {
    run_admitted(call);
  } catch (const CommandError&) {
    ++stats.failed;
    finish();
    throw;
  }
  finish();
}

void Engine::run_admitted(Call& call) {
  keyspace_.events().begin_command(call.command.declaration.event);
  // What the broker runs itself is a step of other work, which may hold views of pages.
  if (call.origin != Origin::broker && pages_.is_full()) [[unlikely]]
    diagnostics_->latency.measure("spill-write", [&] { pages_.relieve_if_full(); });
  Session& session = call.session;
  const bool is_data_command = call.command.has(Flags::readonly) || call.command.has(Flags::write);
  if (is_data_command && call.origin != Origin::broker && !call.command.has(Flags::no_script)) {
    // A lone read may be refused even if it has made a key expire.
    const bool is_lone_read = call.origin == Origin::client && !call.command.has(Flags::write);
    session.refusable_ = {session.request_output_start_,
                          is_lone_read ? std::nullopt : std::optional{effects_before_command_}};
  }
  const absl::Cleanup end_reply = [&] { session.refusable_.reset(); };
  if (call.origin != Origin::broker && rationing_->concerns(call.command)) rationing_->admit(call, *running_);
  const bool may_be_limited = call.command.state_demand && keyspace_.size(shadow_database(call.db)) > 0;
  if (!may_be_limited || admission_->admit(call)) call.command.run(call);
}

void Engine::run_nested(Origin origin, Session& session, Reply& reply, const Command& command, Words words) {
  Call call{*this, keyspace_, session, reply, command, words, session.db, origin};
  run(call);
  if (!call.wait) return;
  if (call.wait->answer) {
    call.wait->answer(reply);
  } else {
    call.wait->gives_null_bulk ? reply.null() : reply.null_array();
  }
}

void Engine::run_internal(int db, Words words) {
  internal_.db = db;
  const absl::Cleanup finish = [this] {
    internal_.output_.clear();
    keyspace_.events().begin_command({});
  };
  run_nested(Origin::broker, internal_, internal_.reply_, registry_.resolve(words), words);
}

std::vector<KeyUse> Engine::inspect(int db, Words words) {
  std::vector<KeyUse> keys;
  Call call{*this, keyspace_, internal_, internal_.reply_, registry_.resolve(words), words, db, Origin::broker, &keys};
  call.command.run(call);
  std::erase_if(keys, [](const KeyUse& use) { return !use.is_key(); });
  return keys;
}

void Engine::send_error(Reply& reply, View message) {
  reply.error(message);
  ++stats_.errors;
  const View code = message.substr(0, message.find(' '));
  if (const auto known = stats_.errors_by_code.find(code); known != stats_.errors_by_code.end()) {
    ++known->second;
  } else if (stats_.errors_by_code.size() < max_error_codes) {
    stats_.errors_by_code.emplace(code, 1);
  }
}

}  // namespace millrace
