// The part of the engine that holds requests back for CLIENT PAUSE.

#include "broker/engine/engine.h"
#include "broker/engine/transaction.h"
#include "broker/engine/waiters.h"

namespace millrace {
namespace {

bool may_write(const Command& command) { return command.has(Flags::write) || command.has(Flags::may_write); }

bool commits_a_write(const Session& session, const Command& command) {
  return command.id == "exec" && session.transaction &&
         std::ranges::any_of(session.transaction->queue, [](const auto& queued) { return may_write(*queued.command); });
}

}  // namespace

void Engine::pause(Pause wanted) {
  if (pause_) wanted = {std::max(pause_->until, wanted.until), pause_->writes_only && wanted.writes_only};
  pause_ = wanted;
}

void Engine::unpause() {
  waiters_->wake_producers();
  pause_.reset();
  for (Session* session : std::exchange(held_, {})) {
    session->held_ = false;
    resumable_.push_back(session);
  }
}

bool Engine::hold_if_paused(Session& session, Words words) {
  try {
    const Command& command = registry_.resolve(words);
    check_allowed(session, command);
    if (pause_->writes_only && !may_write(command) && !commits_a_write(session, command)) return false;
  } catch (const CommandError&) {
    return false;  // It will only be refused, which need not wait.
  }
  session.held_ = true;
  held_.push_back(&session);
  return true;
}

}  // namespace millrace
