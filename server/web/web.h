#pragma once

#include <memory>

#include "server/config/settings.h"

namespace millrace {
class EventLoop;
}
namespace millrace::server {
class Broker;
}

namespace millrace::web {

/// The HTTP port: the dashboard, /metrics, /healthz and /readyz. It must outlive the broker.
class Web {
 public:
  /// Serves at once, so that health checks are answered during recovery, and puts in `settings` the port that it got.
  /// Null if it got none. Throws std::runtime_error if one was asked for and cannot be had.
  static std::unique_ptr<Web> start(server::Settings& settings, EventLoop& loop, size_t descriptors,
                                    const TlsCertificates& certificates);
  virtual ~Web() = default;

  /// Call it before the broker opens its data.
  virtual void follow(server::Broker& broker) = 0;
  /// Call these just before and after the event loop runs.
  virtual void open(server::Broker& broker) = 0;
  virtual void close() = 0;
};

}  // namespace millrace::web
