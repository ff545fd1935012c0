#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace millrace {

class Engine;

/// Accepts clients and drives an engine with what they send.
class EventLoop {
 public:
  /// Takes the port on each address, but accepts nobody yet. Throws std::runtime_error if it cannot.
  EventLoop(const std::vector<std::string>& addresses, uint16_t port, size_t max_clients);
  ~EventLoop();

  /// The one that the system chose, if 0 was asked for.
  uint16_t port() const;

  /// Any thread may call it. `work` runs on the engine's thread, as a client's input would: before the end of a batch,
  /// and perhaps in the middle of a script that is taking long.
  void post(std::function<void()> work);

  /// Serves until SIGTERM or SIGINT, gives clients a few seconds to take their replies, and ends every session.
  void run(Engine& engine);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace millrace
