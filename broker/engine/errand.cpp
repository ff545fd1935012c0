// The part of the engine that serves clients inside the process.

#include <absl/cleanup/cleanup.h>

#include "broker/diagnostics/diagnostics.h"
#include "broker/engine/engine.h"

namespace millrace {

void Engine::run_errand(Session& session, bool writes, const std::function<void()>& work) {
  if (is_busy()) refuse(busy_error_);
  if (!serving_) refuse("BUSY the server is shutting down");
  if (writes && pause_) refuse("BUSY writes are held by CLIENT PAUSE, or until the disk has room");
  if (writes && service_.level == Service::Level::held) refuse("BUSY the group is changing its leader");
  time_.thaw();
  diagnostics_->stopwatch.interrupt();
  keyspace_.set_rough_time(now());
  effects_before_command_ = keyspace_.stats().effects;
  const absl::Cleanup restore = [this, previous = std::exchange(running_, &session)] {
    running_ = previous;
    keyspace_.undo();
  };
  work();
}

}  // namespace millrace
