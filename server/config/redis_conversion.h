#pragma once

#include <string>
#include <vector>

namespace millrace::server {

struct Conversion {
  /// A configuration file, which has the notes as comments.
  std::string toml;
  /// What needs the operator's attention, what changed, and what was dropped and why. None holds a secret.
  std::vector<std::string> notes;
};

/// Converts the redis.conf or valkey.conf at `path`. Throws ConfigError if it cannot be read as one.
Conversion convert_redis_conf(const std::string& path);

}  // namespace millrace::server
