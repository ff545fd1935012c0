#include "broker/access/commands.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>
#include <openssl/rand.h>

#include "broker/access/categories.h"
#include "broker/access/users.h"
#include "broker/access/words.h"
#include "broker/builtin/last_word.h"
#include "broker/engine/engine.h"

namespace millrace::access {
namespace {

Ok acl_setuser(Engine& engine, View name, std::optional<Words> rules) {
  try {
    engine.users().set(name, rules.value_or(Words{}));
  } catch (const BadRule& error) {
    const View reason = error.what();
    refuse(fmt::format("ERR {}{}", reason.starts_with("modifier") ? "Error in ACL SETUSER " : "", reason));
  }
  return {};
}

size_t acl_deluser(Engine& engine, Words names) {
  if (std::ranges::count(names, default_user) > 0) refuse("ERR The 'default' user cannot be removed");
  size_t removed = 0;
  for (const View name : names) removed += engine.users().remove(name) ? 1 : 0;
  return removed;
}

void send_rules(Reply& reply, const Selector& selector) {
  for (const auto& [name, rules] :
       {std::pair{"commands", selector.describe_commands()}, std::pair{"keys", selector.describe_keys()},
        std::pair{"channels", selector.describe_channels()}}) {
    reply.bulk(name);
    reply.bulk(rules);
  }
}

void acl_getuser(Engine& engine, Reply& reply, View name) {
  const User* user = engine.users().find(name);
  if (user == nullptr) return reply.null();
  reply.map(6);
  reply.bulk("flags");
  reply.set(user->flags().size());
  for (const View flag : user->flags()) reply.bulk(flag);
  reply.bulk("passwords");
  reply.send(user->password_hashes());
  send_rules(reply, user->selectors().front());
  reply.bulk("selectors");
  reply.array(user->selectors().size() - 1);
  for (const Selector& selector : std::span{user->selectors()}.subspan(1)) {
    reply.map(3);
    send_rules(reply, selector);
  }
}

std::vector<Bytes> acl_list(Engine& engine) {
  std::vector<Bytes> lines;
  for (const auto& [name, user] : engine.users().all()) lines.push_back(user.describe());
  return lines;
}

std::vector<View> acl_users(Engine& engine) {
  std::vector<View> names;
  for (const auto& [name, user] : engine.users().all()) names.emplace_back(name);
  return names;
}

View acl_whoami(Session& session) { return session.user->name(); }

std::vector<View> acl_cat(Engine& engine, LastWord wanted) {
  std::vector<View> names = all_categories(engine.registry());
  if (!wanted.word) return names;
  const Bytes category = lowered(*wanted.word);
  if (std::ranges::count(names, category) == 0) refuse(fmt::format("ERR Unknown category '{:.128}'", *wanted.word));
  names.clear();
  for (const Command& command : engine.registry().commands()) {
    if (command.run != nullptr && is_in_category(command, category)) names.emplace_back(command.id);
  }
  return names;
}

Bytes acl_genpass(LastWord wanted) {
  constexpr int64_t max_bits = 4096;
  constexpr int64_t usual_bits = 256;
  const int64_t bits = wanted.word ? to_integer(*wanted.word) : usual_bits;
  if (bits <= 0 || bits > max_bits) {
    refuse("ERR ACL GENPASS argument must be the number of bits for the output password, a positive number up to 4096");
  }
  // The engine's own randomness is not fit for secrets.
  Bytes bytes((bits + 7) / 8, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(bytes.size())) != 1) {
    refuse("ERR the system gave no random bytes");
  }
  return absl::BytesToHexString(bytes).substr(0, (bits + 3) / 4);
}

void acl_dryrun(Engine& engine, Reply& reply, View name, Words request) {
  const User* user = engine.users().find(name);
  if (user == nullptr) refuse(fmt::format("ERR User '{}' not found", name));
  if (engine.registry().find(request[0]) == nullptr) refuse(fmt::format("ERR Command '{}' not found", request[0]));
  const auto denial = engine.users().judge(*user, engine.registry().resolve(request), request).denial;
  denial ? reply.bulk(Users::explain(*denial, *user, true)) : reply.send(Ok{});
}

void acl_log(Engine& engine, Reply& reply, LastWord option) {
  constexpr int64_t usual_count = 10;
  DenialLog& log = engine.users().log();
  if (option.word && is_keyword(*option.word, "RESET")) {
    log.clear();
    return reply.send(Ok{});
  }
  const auto count =
      std::clamp<int64_t>(option.word ? to_integer(*option.word) : usual_count, 0, std::ssize(log.entries()));
  reply.array(count);
  for (int64_t i = 0; i < count; ++i) {
    const DenialLog::Entry& entry = log.entries()[i];
    reply.fields("count", entry.count, "reason", Denial::reason_names[static_cast<size_t>(entry.reason)], "context",
                 entry.context, "object", entry.object, "username", entry.user, "age-seconds",
                 static_cast<double>(engine.now() - entry.updated_at) / 1000, "client-info", entry.client, "entry-id",
                 entry.id, "timestamp-created", entry.created_at, "timestamp-last-updated", entry.updated_at);
  }
}

template <size_t First>
bool is_secret_from(Words /*words*/, size_t index) {
  return index >= First;
}

}  // namespace

void declare_acl_commands(const Registry::Group& group) {
  using enum Flags;
  constexpr Flags flags = admin | no_script;
  group.add_container("ACL", "Manages users and what they may do.");
  group.add<acl_setuser>({"ACL SETUSER",
                          "username [rule [rule ...]]",
                          "Creates or changes a user, by all the rules or none.",
                          flags,
                          {},
                          is_secret_from<2>});
  group.add<acl_deluser>(
      {"ACL DELUSER", "username [username ...]", "Removes users, and closes their connections.", flags});
  group.add<acl_getuser>({"ACL GETUSER", "username", "Gives a user's rules.", flags});
  group.add<acl_list>({"ACL LIST", "", "Gives every user as a line of an ACL file.", flags});
  group.add<acl_users>({"ACL USERS", "", "Gives the names of the users.", flags});
  group.add<acl_whoami>({"ACL WHOAMI", "", "Gives the name of this connection's user.", no_script});
  group.add<acl_cat>({"ACL CAT", "[category]", "Gives the categories, or the commands in one.", no_script});
  group.add<acl_genpass>(
      {"ACL GENPASS", "[bits]", "Makes up a password, of 256 bits unless told otherwise.", no_script});
  group.add<acl_dryrun>({"ACL DRYRUN",
                         "username command [arg [arg ...]]",
                         "Tells whether a user may send a request, without running it.",
                         flags,
                         {},
                         is_secret_from<4>});
  group.add<acl_log>(
      {"ACL LOG", "[count|RESET]", "Gives the latest refusals and failed logins, or forgets them.", flags});
}

}  // namespace millrace::access
