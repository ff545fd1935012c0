#pragma once

#include <absl/container/flat_hash_map.h>

#include "broker/base/clock.h"

namespace millrace {

class Engine;

/// Closes the clients that neither send nor wait for anything. It counts its own looks, so that no step of the clock
/// can make a client idle, and so that requests cost nothing more.
class IdleClients {
 public:
  /// Call it once a second.
  void look(Engine& engine, std::chrono::seconds timeout);

 private:
  struct Sighting {
    Millis active_at;
    std::chrono::seconds idle;
  };

  absl::flat_hash_map<uint64_t, Sighting> last_seen_;  // By session.
};

}  // namespace millrace
