#pragma once

#include "broker/base/bytes.h"

namespace millrace::moving {

/// How to reach a running Redis.
struct Address {
  Bytes host;
  uint16_t port = 6379;
  Bytes user;
  Bytes password;
  bool uses_tls = false;
  /// Empty for the system's authorities, and for no certificate of our own.
  Bytes ca_file;
  Bytes cert_file;
  Bytes key_file;

  /// Reads `redis[s]://[[user]:password@]host[:port]`. Throws std::invalid_argument, which shows no part of the URL.
  static Address parse(View url);
  /// The host and port.
  Bytes name() const;
};

}  // namespace millrace::moving
