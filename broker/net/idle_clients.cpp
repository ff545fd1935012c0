#include "broker/net/idle_clients.h"

#include <spdlog/spdlog.h>

#include "broker/engine/engine.h"

namespace millrace {
namespace {

bool is_waiting(const Session& session) {
  return session.is_blocked() || session.is_held_by_pause() || session.is_subscribed() || session.is_monitor ||
         session.is_running() || session.unsent_output() > 0;
}

}  // namespace

void IdleClients::look(Engine& engine, std::chrono::seconds timeout) {
  const auto before = std::exchange(last_seen_, {});
  if (timeout.count() == 0) return;
  for (const auto& [id, session] : engine.sessions()) {
    if (is_waiting(*session)) continue;
    Sighting sighting{session->active_at, {}};
    if (const auto last = before.find(id); last != before.end() && last->second.active_at == session->active_at) {
      sighting.idle = last->second.idle + std::chrono::seconds{1};
    }
    if (sighting.idle < timeout) {
      last_seen_.emplace(id, sighting);
    } else {
      spdlog::debug("Closing idle client id={} addr={}", id, session->address);
      session->close();
    }
  }
}

}  // namespace millrace
