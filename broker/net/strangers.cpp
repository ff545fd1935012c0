#include "broker/net/strangers.h"

#include <spdlog/spdlog.h>

#include "broker/engine/engine.h"

namespace millrace {
namespace {

constexpr std::chrono::seconds login_deadline{60};
constexpr std::chrono::seconds crowded_login_deadline{2};

}  // namespace

void Strangers::add(const Session& session) {
  // Those that have gone would pile up behind one that waits.
  if (arrivals_.size() > 2 * engine_.sessions().size()) {
    std::erase_if(arrivals_, [&](const Arrival& arrival) { return find(arrival) == nullptr; });
  }
  if (!session.authenticated) arrivals_.push_back({session.id, engine_.clock().monotonic()});
}

bool Strangers::make_room() { return drop_oldest(crowded_login_deadline); }

std::optional<Instant> Strangers::drop_overdue() {
  while (drop_oldest(login_deadline)) continue;
  if (arrivals_.empty()) return std::nullopt;
  return arrivals_.front().time + login_deadline;
}

Session* Strangers::find(const Arrival& arrival) const {
  const auto found = engine_.sessions().find(arrival.session);
  return found == engine_.sessions().end() || found->second->authenticated ? nullptr : found->second;
}

bool Strangers::drop_oldest(Duration least_age) {
  const Instant now = engine_.clock().monotonic();
  while (!arrivals_.empty()) {
    Session* const session = find(arrivals_.front());
    if (session != nullptr && now - arrivals_.front().time < least_age) return false;
    arrivals_.pop_front();
    if (session == nullptr) continue;
    spdlog::debug("Closing client id={} addr={}: it has not logged in", session->id, session->address);
    session->drop();
    return true;
  }
  return false;
}

}  // namespace millrace
