// The part of the engine that serves as one node of several.

#include <algorithm>

#include "broker/engine/engine.h"
#include "broker/engine/waiters.h"
#include "broker/limits/admission.h"

namespace millrace {

void Engine::set_service(Service service) {
  if (service == service_) return;
  service_ = std::move(service);
  keyspace_.undo_effects(service_.level != Service::Level::full);
  resume_held();
}

void Engine::check_served(Session& session, Origin origin, const Command& command, Words words) {
  if (routing_) route(session, origin, command, words);
  if (service_.level == Service::Level::full) [[likely]]
    return;
  const bool is_refused = service_.level == Service::Level::reads ? command.has(Flags::write) : command.uses_data();
  if (is_refused && service_.level != Service::Level::held) refuse(service_.refusal);
}

void Engine::release_committed() {
  const uint64_t committed = replication_->committed();
  std::vector<Release> releases;
  std::erase_if(replicating_, [&](const Release& each) {
    if (each.position > committed && !each.session->dropped_) return false;
    releases.push_back(each);
    return true;
  });
  release(releases);
}

bool Engine::drop_uncommitted() {
  if (!journal_->commit()) return false;
  overlapping_ = false;
  note_commit_end();
  release(committing_);
  release_if([](const Session& /*session*/) { return true; });
  release_committed();
  for (const Release& each : replicating_) each.session->drop();
  release_committed();
  for (const auto& [id, session] : sessions_) session->awaited_position_ = 0;
  return true;
}

void Engine::stand_down(View error) {
  admission_->held_lines().dismiss_all();
  for (const auto& [id, session] : sessions_) {
    const bool is_consumer = session->is_blocked() && session->last_command->has(Flags::write);
    if (is_consumer && !error.empty()) {
      unblock(*session, error);
    } else if (session->is_blocked() && error.empty()) {
      waiters_->cancel(*session);
    }
    if (error.empty()) session->kill();
  }
}

void Engine::serve_while_loading() {
  if (poll_clients_) poll_clients_();
  release_if([](const Session& /*session*/) { return true; });
}

}  // namespace millrace
