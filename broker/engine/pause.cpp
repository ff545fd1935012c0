// The part of the engine that holds requests back, for CLIENT PAUSE or while a leader or a slot changes.

#include "broker/engine/engine.h"
#include "broker/engine/transaction.h"
#include "broker/engine/waiters.h"

namespace millrace {
namespace {

bool may_write(const Command& command) { return command.has(Flags::write) || command.has(Flags::may_write); }

bool uses_data(const Command& command) { return command.uses_data(); }

bool commits_any(const Session& session, const Command& command, bool (*is_wanted)(const Command&)) {
  return command.id == "exec" && session.transaction &&
         std::ranges::any_of(session.transaction->queue,
                             [&](const auto& queued) { return is_wanted(*queued.command); });
}

}  // namespace

void Engine::pause(Pause wanted) {
  if (pause_) wanted = {std::max(pause_->until, wanted.until), pause_->writes_only && wanted.writes_only};
  pause_ = wanted;
}

void Engine::unpause() {
  pause_.reset();
  resume_held();
}

void Engine::resume_held() {
  waiters_->wake_producers();
  for (Session* session : std::exchange(held_, {})) {
    session->held_ = false;
    resumable_.push_back(session);
  }
}

bool Engine::must_wait(const Session& session, const Command& command, Words words) {
  const auto involves = [&](auto is_held) { return is_held(command) || commits_any(session, command, is_held); };
  if (pause_ && (!pause_->writes_only || involves(may_write))) return true;
  if (service_.level == Service::Level::held && involves(uses_data)) return true;
  const auto slot = holds_slots_ ? slot_of(session, command, words) : std::nullopt;
  return slot && routing_->held[*slot];
}

bool Engine::hold_if_paused(Session& session, Words words) {
  try {
    const Command& command = registry_.resolve(words);
    check_allowed(session, command);
    if (!must_wait(session, command, words)) return false;
  } catch (const CommandError&) {
    return false;  // It will only be refused, which need not wait.
  }
  session.held_ = true;
  held_.push_back(&session);
  return true;
}

}  // namespace millrace
