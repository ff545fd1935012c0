#pragma once

#include <functional>
#include <map>
#include <optional>

#include "broker/access/denial_log.h"
#include "broker/access/user.h"
#include "broker/base/errors.h"
#include "broker/engine/session.h"

namespace millrace::access {

/// A request was refused before it had begun to run.
struct Denied : CommandError {
  using CommandError::CommandError;
};

/// Who may log in, and the checks on what they ask for. It belongs to the engine's thread.
///
/// A pointer to a User holds until the next command runs. Keep the name, or the credentials, for any longer.
class Users {
 public:
  using Table = std::map<Bytes, User, std::less<>>;

  struct Verdict {
    std::optional<Denial> denial;
    std::optional<Bytes> fault;  // The error for bad arguments. Only the names before them have been judged.
  };

  /// There is only the default user, who needs no password and may do everything.
  explicit Users(Engine& engine);

  /// Null if there is none.
  const User* find(View name) const;
  /// Null unless the user exists, is on and has this password. The time that it takes does not say which failed.
  const User* authenticate(View name, View password) const;
  /// Who a client is before it logs in. Null if it must log in.
  const User* anonymous() const;
  /// Makes the session a new one's: the default user's, and logged in if that takes no password.
  void log_out(Session& session) const;
  /// Refuses with WRONGPASS, and logs that.
  void log_in(const Call& call, View name, View password);
  /// For a new session whose verified certificate has this name. Unless that user is on, it only logs a refusal.
  void log_in_by_certificate(Session& session, View name);

  /// Whether the user may send this request: its command, keys and channels together. False if it is malformed.
  bool allows(const User& user, Words request);
  Verdict judge(const User& user, const Command& command, Words request);
  /// Throws Denied, and logs that, unless the session's user may send the request. One that is about to run is
  /// refused for bad arguments too, since they may hide keys.
  void check(const Session& session, Origin origin, const Command& command, Words request, bool is_about_to_run);
  /// The same for a request that the broker will later run itself, on the caller's behalf.
  void check_delegated(const Call& call, Words request);
  /// The same for all those that a value holds: see Delegations.
  void check_delegated(const Call& call, const Value& value, bool is_copied);
  static Bytes explain(const Denial& denial, const User& user, bool names_object);

  /// These change all or nothing, and throw BadRule. They end the sessions of a user who goes, and those that listen
  /// to what their user no longer may.
  void set(View name, Words rules);
  bool remove(View name);
  /// `table` must have the default user.
  void replace(Table table);
  /// Throws if `replace` would.
  void check_replacement(const Table& table) const;
  /// While other machines can connect, no user may be open.
  void set_exposed(bool exposed);

  const Table& all() const { return table_; }
  /// The default user as it is at first.
  User make_default() const;
  /// Counts the changes.
  uint64_t version() const { return version_; }
  DenialLog& log() { return log_; }
  /// `may_go_on` says whether the user of a session may still have what the session listens to.
  void on_change(std::function<bool(const Session&)> may_go_on) { reviews_.push_back(std::move(may_go_on)); }

 private:
  std::optional<Bytes> find_uses(const Command& command, Words request);
  void record(const Session& session, Origin origin, const Denial& denial, View user);
  static void check_closed(const User& user);
  static void check_closed(const Table& table);
  void review(Session& session) const;
  void rebind_sessions();

  Engine& engine_;
  Table table_;
  User nobody_{""};  // For the sessions of a user who has gone, until they end.
  bool exposed_ = false;
  uint64_t version_ = 0;
  DenialLog log_;
  Session inspector_{engine_};
  std::vector<KeyUse> uses_;
  std::vector<std::function<bool(const Session&)>> reviews_;
};

}  // namespace millrace::access
