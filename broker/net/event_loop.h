#pragma once

#include <functional>
#include <memory>

#include "broker/net/options.h"

namespace millrace {

class Dialer;
class Engine;
class TlsCertificates;

/// Accepts clients and drives an engine with what they send.
class EventLoop {
 public:
  /// They run on the engine's thread.
  struct Hooks {
    std::function<void()> on_ready;
    /// For SIGHUP. Like posted work, it may come in the middle of a script.
    std::function<void()> on_reload;
    /// Asked after each batch, from the signal to stop until it agrees.
    std::function<bool()> may_stop;
    std::function<void()> on_stopping;
  };

  /// Takes the sockets, but accepts nobody yet. Throws std::runtime_error if it cannot.
  EventLoop(const Endpoints& endpoints, const TlsCertificates& certificates);
  ~EventLoop();

  /// Those that were taken: with the ports that the system chose, and no optional addresses.
  const Endpoints& endpoints() const;

  /// Its links work while `run` does, and must be destroyed before this object. So must those that clients become.
  Dialer& dialer();

  /// Call it before `run`, and later only on the engine's thread. Clients that are past a lower limit stay.
  void set_rules(const ClientRules& rules);

  /// Any thread may call it. `work` runs on the engine's thread, as a client's input would: before the end of a batch,
  /// and perhaps in the middle of a script that is taking long.
  void post(std::function<void()> work);

  /// Serves until SIGTERM or SIGINT, gives clients a few seconds to take their replies, and ends every session.
  void run(Engine& engine, const Hooks& hooks);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace millrace
