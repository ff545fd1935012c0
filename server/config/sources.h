#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "server/config/settings.h"

// Where settings come from. All that is here throws ConfigError.
namespace millrace::server {

/// One place that gives settings: the file, the environment or the flags. Each overrides those before it, and a secret
/// overrides its file or the other way round.
class Source {
 public:
  explicit Source(Settings& settings) : settings_{settings} {}

  void set(View name, View value);

 private:
  Settings& settings_;
  std::set<View> given_;
};

/// The environment's variables that start with MILLRACE_. One that is empty counts as not set.
class Variables {
 public:
  /// `environment` is as `environ` is, or null.
  explicit Variables(const char* const* environment);

  std::optional<std::string> config_file() const;
  /// Warns of those that name no setting.
  void apply_to(Settings& settings) const;

 private:
  std::map<std::string, std::string> values_;
};

/// "MILLRACE_TLS_PORT" for "tls-port".
std::string variable_for(View setting);

/// The UTF-8 text of a small file, without a byte-order mark. `role` is how a message calls the file.
std::string read_text_file(const std::string& path, View role);

/// The one line of the file, without its end.
std::string read_secret_file(const std::string& path, View setting);

/// Sets each secret for which a file is named.
void read_secret_files(Settings& settings);

}  // namespace millrace::server
