#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace millrace {

/// Where clients connect.
struct Endpoints {
  /// Numeric. One with a - in front is skipped if this machine does not have it.
  std::vector<std::string> addresses;
  /// Each is taken on every address. Zero is any that is free.
  std::optional<uint16_t> port;
  std::optional<uint16_t> tls_port;
  /// A path, or empty for none.
  std::string unix_socket;
  uint32_t unix_permissions = 0;
};

struct ClientRules {
  size_t max_clients = 0;
  /// Zero is never, for both.
  std::chrono::seconds idle_timeout{};
  std::chrono::seconds keep_alive{};
  /// Whether the common name of a client's certificate logs it in.
  bool certificates_name_users = false;
};

}  // namespace millrace
