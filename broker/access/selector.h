#pragma once

#include <stdexcept>
#include <utility>
#include <vector>

#include "broker/commands/command.h"

namespace millrace {
class Registry;
}

namespace millrace::access {

/// A mistake in a user's rules. The message never holds a password.
struct BadRule : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// One set of commands, keys and channels. A new one allows nothing.
class Selector {
 public:
  /// Takes a rule such as `+@read`, `%W~jobs:*` or `&news`. Throws BadRule.
  void apply(View rule, const Registry& registry);

  bool is_unrestricted() const;
  bool allows_all_names() const { return all_keys_ && all_channels_; }
  /// The words matter only to rules on a first argument, such as `+select|0`.
  bool allows(const Command& command, Words words) const;
  bool allows(const KeyUse& use) const;

  /// The rules that make each part.
  Bytes describe_commands() const;
  Bytes describe_keys() const;
  Bytes describe_channels() const;
  Bytes describe() const;

 private:
  struct KeyPattern {
    Bytes glob;
    bool read;
    bool write;
  };

  void add_keys(View rule);
  void add_channels(View glob);
  void allow_all_commands(bool allowed);
  void change_commands(View rule, const Registry& registry);
  void allow_first_argument(const Command* command, View argument);
  void set(const Command& command, bool allowed);

  bool starts_from_all_ = false;
  std::vector<Bytes> command_rules_;  // Since the last +@all or -@all.
  std::vector<bool> commands_;        // By number. Empty while there are no rules.
  std::vector<std::pair<const Command*, Bytes>> first_arguments_;
  bool all_keys_ = false;
  std::vector<KeyPattern> keys_;
  bool all_channels_ = false;
  std::vector<Bytes> channels_;
};

}  // namespace millrace::access
