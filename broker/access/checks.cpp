// The part of Users that judges requests.

#include <fmt/core.h>

#include "broker/access/users.h"
#include "broker/engine/engine.h"
#include "broker/keyspace/inspection.h"

namespace millrace::access {
namespace {

constexpr size_t max_logged_name = 256;
constexpr size_t max_logged_client = kib;

Denial denial_of(const KeyUse& use) {
  const bool is_channel = use.need == Need::channel || use.need == Need::pattern;
  return {is_channel ? Denial::Reason::channel : Denial::Reason::key, use.name, use.need == Need::every_key};
}

bool is_restricted(const Session& session) { return session.user != nullptr && !session.user->is_unrestricted(); }

View context_of(const Session& session, Origin origin) {
  if (origin == Origin::script) return "lua";
  return origin == Origin::transaction || session.transaction ? "multi" : "toplevel";
}

}  // namespace

// Parsing finds the keys, so what is checked cannot differ from what the handler is given.
std::optional<Bytes> Users::find_uses(const Command& command, Words request) {
  uses_.clear();
  Call call{engine_, engine_.keyspace(), inspector_, inspector_.direct_reply(), command, request,
            0,       Origin::broker,     &uses_};
  try {
    command.run(call);
  } catch (const CommandError& error) {
    return error.what();
  }
  return std::nullopt;
}

Users::Verdict Users::judge(const User& user, const Command& command, Words request) {
  Verdict verdict{Denial{Denial::Reason::command, command.id}};
  bool is_parsed = false;
  for (const Selector& selector : user.selectors()) {
    if (!selector.allows(command, request)) continue;
    if (selector.allows_all_names()) return {};
    if (!std::exchange(is_parsed, true)) verdict.fault = find_uses(command, request);
    const auto refused = std::ranges::find_if(uses_, [&](const KeyUse& use) { return !selector.allows(use); });
    if (refused == uses_.end()) return {.fault = std::move(verdict.fault)};
    verdict.denial = denial_of(*refused);
  }
  return verdict;
}

bool Users::allows(const User& user, Words request) {
  try {
    const auto [denial, fault] = judge(user, engine_.registry().resolve(request), request);
    return !denial && !fault;
  } catch (const CommandError&) {
    return false;
  }
}

void Users::check(const Session& session, Origin origin, const Command& command, Words request, bool is_about_to_run) {
  if (!is_restricted(session)) return;
  const auto [denial, fault] = judge(*session.user, command, request);
  if (!denial) {
    if (fault && is_about_to_run) throw Denied{*fault};
    return;
  }
  record(session, origin, *denial, session.user->name());
  const Bytes reason = explain(*denial, *session.user, false);
  if (denial->is_option) throw Denied{"ERR " + reason};
  throw Denied{(origin == Origin::script ? "ERR ACL failure in script: " : "NOPERM ") + reason};
}

void Users::check_delegated(const Call& call, Words request) {
  if (is_restricted(call.session)) check(call.session, call.origin, engine_.registry().resolve(request), request, true);
}

void Users::check_delegated(const Call& call, const Value& value, bool is_copied) {
  if (!is_restricted(call.session)) return;
  const auto* delegations = engine_.registry().facet<Delegations>(value.type());
  if (delegations == nullptr || (is_copied && !delegations->are_copied)) return;
  delegations->for_each(value, [&](Words request) { check_delegated(call, request); });
}

Bytes Users::explain(const Denial& denial, const User& user, bool names_object) {
  if (denial.is_option)
    return fmt::format("{} option of SORT denied due to insufficient ACL permissions.", denial.object);
  if (denial.reason == Denial::Reason::command) {
    return fmt::format("User {} has no permissions to run the '{}' command", user.name(), denial.object);
  }
  const View kind = Denial::reason_names[static_cast<size_t>(denial.reason)];
  if (!names_object) return fmt::format("No permissions to access a {}", kind);
  return fmt::format("User {} has no permissions to access the '{}' {}", user.name(), denial.object, kind);
}

void Users::record(const Session& session, Origin origin, const Denial& denial, View user) {
  const Millis now = engine_.clock().unix_millis();
  log_.add(
      {.reason = denial.reason,
       .context = context_of(session, origin),
       .object = Bytes{denial.object.substr(0, max_logged_name)},
       .user = Bytes{user.substr(0, max_logged_name)},
       .client = (origin == Origin::script ? engine_.caller() : session).describe(now).substr(0, max_logged_client),
       .created_at = now,
       .updated_at = now});
}

}  // namespace millrace::access
