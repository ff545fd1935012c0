// The table of users, and logging in.

#include "broker/access/users.h"

#include <fmt/core.h>

#include "broker/engine/engine.h"

namespace millrace::access {

Users::Users(Engine& engine) : engine_{engine} { table_.emplace(default_user, make_default()); }

User Users::make_default() const {
  User user{default_user};
  user.apply(std::array<View, 5>{"on", "nopass", "~*", "&*", "+@all"}, engine_.registry());
  return user;
}

const User* Users::find(View name) const {
  const auto found = table_.find(name);
  return found == table_.end() ? nullptr : &found->second;
}

const User* Users::authenticate(View name, View password) const {
  const User* found = find(name);
  const User& user = found ? *found : nobody_;
  return user.has_password(password) && user.is_enabled() ? found : nullptr;
}

const User* Users::anonymous() const {
  const User* user = find(default_user);
  return user->is_open() ? user : nullptr;
}

void Users::log_out(Session& session) const {
  session.user = find(default_user);
  session.authenticated = session.user->is_open();
}

void Users::log_in(const Call& call, View name, View password) {
  const User* user = authenticate(name, password);
  if (user == nullptr) {
    // A name that no user has may be a password in the wrong place.
    record(call.session, call.origin, {Denial::Reason::auth, call.command.declaration.name},
           find(name) ? name : "(unknown)");
    refuse("WRONGPASS invalid username-password pair or user is disabled.");
  }
  call.session.user = user;
  call.session.authenticated = true;
  review(call.session);
}

void Users::log_in_by_certificate(Session& session, View name) {
  const User* user = find(name);
  if (user == nullptr || !user->is_enabled()) {
    record(session, Origin::client, {Denial::Reason::auth, "certificate"}, name);
    return;
  }
  session.user = user;
  session.authenticated = true;
}

void Users::set(View name, Words rules) {
  check_user_name(name);
  const User* present = find(name);
  User user = present ? *present : User{name};
  user.apply(rules, engine_.registry());
  if (exposed_) check_closed(user);
  table_.insert_or_assign(Bytes{name}, std::move(user));
  rebind_sessions();
}

bool Users::remove(View name) {
  const auto found = table_.find(name);
  if (found == table_.end()) return false;
  const auto kept_for_its_sessions = table_.extract(found);
  rebind_sessions();
  return true;
}

void Users::replace(Table table) {
  check_replacement(table);
  table_.swap(table);
  rebind_sessions();
}

void Users::check_replacement(const Table& table) const {
  if (exposed_) check_closed(table);
}

void Users::set_exposed(bool exposed) {
  if (exposed) check_closed(table_);
  exposed_ = exposed;
}

void Users::check_closed(const User& user) {
  if (!user.is_open()) return;
  throw BadRule{
      fmt::format("user '{}' would let other machines in without a password; give it one, turn it off, or bind to a "
                  "loopback address",
                  user.name())};
}

void Users::check_closed(const Table& table) {
  for (const auto& [name, user] : table) check_closed(user);
}

void Users::rebind_sessions() {
  ++version_;
  for (const auto& [id, session] : engine_.sessions()) {
    if (const User* user = find(session->user->name())) {
      session->user = user;
      review(*session);
    } else {
      session->user = &nobody_;
      session->kill();
    }
  }
}

void Users::review(Session& session) const {
  if (session.user->is_unrestricted()) return;
  if (!std::ranges::all_of(reviews_, [&](const auto& may_go_on) { return may_go_on(session); })) session.kill();
}

}  // namespace millrace::access
