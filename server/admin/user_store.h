#pragma once

#include "server/config/settings.h"

namespace millrace {
class Engine;
}

namespace millrace::server {

/// Where the users come from: `requirepass` and `aclfile`. Its methods change all or nothing, and throw ConfigError.
class UserStore {
 public:
  explicit UserStore(Engine& engine) : engine_{engine} {}

  /// Replaces the users with those of the settings.
  void load(const Settings& settings);
  /// Returns once the file would survive a loss of power.
  void save(const Settings& settings);
  /// With an empty one, the default user needs none.
  void set_default_password(View password);
  /// Throws if that would.
  void check_default_password(View password) const;

  /// Whether the users have changed since they were loaded or saved.
  bool has_unsaved_changes() const;

 private:
  Engine& engine_;
  uint64_t saved_version_ = 0;
};

}  // namespace millrace::server
