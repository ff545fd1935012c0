#pragma once

#include <vector>

#include "broker/access/selector.h"

namespace millrace::access {

constexpr View default_user = "default";
/// A longer one could not be sent before logging in.
constexpr size_t max_password_size = 4 * kib;

/// A name, its passwords and what it may do. A new one is off, and may do nothing.
class User {
 public:
  explicit User(View name) : name_{name} {}

  /// Applies the rules of ACL SETUSER in order. Throws BadRule, and may then have applied some.
  void apply(Words rules, const Registry& registry);

  const Bytes& name() const { return name_; }
  bool is_enabled() const { return enabled_; }
  /// Whether anyone can log in as this user.
  bool is_open() const { return enabled_ && any_password_; }
  /// Whether it may do everything, so that its requests need no check.
  bool is_unrestricted() const { return unrestricted_; }
  /// The time that it takes says nothing about how near the guess is.
  bool has_password(View guess) const;

  /// Each of these asks about one thing alone. `Users::allows` judges a whole request.
  bool may_run(const Command& command) const;
  bool may_read(View key) const { return may_use({key, nullptr, false, Need::read}); }
  bool may_write(View key) const { return may_use({key, nullptr, true, Need::write}); }
  bool may_use_channel(View channel) const { return may_use({channel, nullptr, false, Need::channel}); }
  bool may_use(const KeyUse& use) const;

  /// The first holds the rules that were given outside parentheses. A request must pass one of them as a whole.
  const std::vector<Selector>& selectors() const { return selectors_; }
  std::vector<View> flags() const;
  /// SHA-256, in hexadecimal.
  const std::vector<Bytes>& password_hashes() const { return password_hashes_; }
  /// The line of an ACL file that makes this user.
  Bytes describe() const;

 private:
  void apply_rule(View rule, const Registry& registry);
  void apply_password_rule(View rule);

  Bytes name_;
  bool enabled_ = false;
  bool any_password_ = false;
  bool unrestricted_ = false;
  std::vector<Bytes> password_hashes_;
  std::vector<Selector> selectors_ = std::vector<Selector>(1);
};

/// Throws BadRule if no user can have this name.
void check_user_name(View name);

}  // namespace millrace::access
