#pragma once

#include "broker/net/event_loop.h"
#include "broker/net/tls.h"
#include "server/config/settings.h"

namespace millrace::server {

/// The process's sockets and certificates, kept as the settings say.
class Network {
 public:
  /// Takes the sockets, and puts in `settings` what it got: ports, addresses, announce-address and maxclients. Throws
  /// std::runtime_error.
  explicit Network(Settings& settings);

  EventLoop& loop() { return loop_; }
  const TlsCertificates& certificates() const { return certificates_; }
  /// How many are kept for the connections of the HTTP port.
  size_t http_descriptors() const { return http_descriptors_; }

  /// Both throw ConfigError, and have then changed nothing.
  void reconfigure(const Settings& settings, bool reloads_certificates);
  void load_certificates(const Settings& settings);

 private:
  size_t descriptor_limit_;
  size_t http_descriptors_;
  size_t affordable_clients_;
  TlsCertificates certificates_;
  EventLoop loop_;
};

}  // namespace millrace::server
