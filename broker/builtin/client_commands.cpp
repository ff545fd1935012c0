#include <fmt/core.h>

#include "broker/access/users.h"
#include "broker/builtin/commands.h"
#include "broker/builtin/last_word.h"
#include "broker/engine/engine.h"

namespace millrace::builtin {
namespace {

void check_printable(View text, View what) {
  if (std::ranges::all_of(text, [](char letter) { return letter >= '!' && letter <= '~'; })) return;
  refuse(fmt::format("ERR {} cannot contain spaces, newlines or special characters.", what));
}

int64_t seconds_between(Millis earlier, Millis later) { return std::max<Millis>(later - earlier, 0) / 1000; }

enum class ClientType : uint8_t { normal, pubsub, replication };

ClientType to_client_type(View word) {
  if (is_keyword(word, "NORMAL")) return ClientType::normal;
  if (is_keyword(word, "PUBSUB")) return ClientType::pubsub;
  if (is_keyword(word, "MASTER") || is_keyword(word, "REPLICA") || is_keyword(word, "SLAVE")) {
    return ClientType::replication;
  }
  refuse(fmt::format("ERR Unknown client type '{}'", word));
}

/// Selects the sessions that pass all the tests that are set.
struct Filter {
  std::vector<int64_t> ids;
  std::optional<ClientType> type;
  std::optional<View> address;
  std::optional<View> local_address;
  const access::User* user = nullptr;
  int64_t min_age = 0;

  std::vector<Session*> select(Engine& engine) const {
    std::vector<Session*> selected;
    const auto& sessions = engine.sessions();
    const auto consider = [&](Session* session) {
      if (passes(*session, engine.now())) selected.push_back(session);
    };
    if (ids.empty()) {
      for (const auto& entry : sessions) consider(entry.second);
    }
    for (const int64_t id : ids) {
      if (const auto found = sessions.find(id); found != sessions.end()) consider(found->second);
    }
    return selected;
  }

  bool passes(const Session& session, Millis now) const {
    const bool ends_with_this_batch = session.is_closing() && session.backlog() == 0;
    const ClientType its_type = session.is_subscribed() ? ClientType::pubsub : ClientType::normal;
    return !ends_with_this_batch && (!type || type == its_type) && (!address || address == session.address) &&
           (!local_address || local_address == session.local_address) && (!user || user == session.user) &&
           seconds_between(session.connected_at, now) >= min_age;
  }
};

struct ListFilter : Filter {
  static constexpr Shape shape = options_shape;

  static ListFilter parse(Arguments& arguments) {
    ListFilter filter;
    if (arguments.size() == 2 && arguments.accept("TYPE")) {
      filter.type = to_client_type(arguments.take());
    } else if (arguments.accept("ID")) {
      do filter.ids.push_back(arguments.take_integer(INT64_MIN, INT64_MAX, "ERR Invalid client ID"));
      while (!arguments.empty());
    }
    return filter;
  }
};

struct KillFilter : Filter {
  static constexpr Shape shape{.variable = true};
  bool address_alone = false;  // The older form, which has other replies.
  bool skip_caller = true;

  static KillFilter parse(Arguments& arguments) {
    if (arguments.size() == 1) return {{.address = arguments.take()}, true, false};
    KillFilter filter;
    while (!arguments.empty()) filter.take_test(arguments);
    return filter;
  }

  void take_test(Arguments& arguments) {
    if (arguments.accept("ID")) {
      ids = {arguments.take_integer(1, INT64_MAX, "ERR client-id should be greater than 0")};
    } else if (arguments.accept("TYPE")) {
      type = to_client_type(arguments.take());
    } else if (arguments.accept("ADDR")) {
      address = arguments.take();
    } else if (arguments.accept("LADDR")) {
      local_address = arguments.take();
    } else if (arguments.accept("USER")) {
      const View name = arguments.take();
      user = arguments.call().engine.users().find(name);
      if (user == nullptr) refuse(fmt::format("ERR No such user '{}'", name));
    } else if (arguments.accept("MAXAGE")) {
      min_age = arguments.take_integer(INT64_MIN, INT64_MAX, "ERR maxage is not an integer or out of range");
      if (min_age <= 0) refuse("ERR maxage should be greater than 0");
    } else if (arguments.accept("SKIPME")) {
      skip_caller = arguments.accept("YES");
      if (!skip_caller && !arguments.accept("NO")) refuse_syntax();
    } else {
      refuse_syntax();
    }
  }
};

uint64_t client_id(Session& session) { return session.id; }

std::optional<View> client_getname(Session& session) {
  if (session.name.empty()) return std::nullopt;
  return session.name;
}

Ok client_setname(Session& session, View name) {
  check_client_name(name);
  session.name = name;
  return {};
}

Ok client_setinfo(Session& session, View attribute, View value) {
  const bool is_name = is_keyword(attribute, "LIB-NAME");
  if (!is_name && !is_keyword(attribute, "LIB-VER")) refuse(fmt::format("ERR Unrecognized option '{}'", attribute));
  check_printable(value, attribute);
  (is_name ? session.library_name : session.library_version) = value;
  return {};
}

void client_info(Engine& engine, Session& session, Reply& reply) {
  reply.verbatim(session.describe(engine.now()) + '\n');
}

void client_list(Engine& engine, Reply& reply, const ListFilter& filter) {
  Bytes lines;
  for (const Session* session : filter.select(engine)) lines += session->describe(engine.now()) + '\n';
  reply.verbatim(lines);
}

void client_kill(Engine& engine, Session& caller, Reply& reply, const KillFilter& filter) {
  auto victims = filter.select(engine);
  if (filter.skip_caller) std::erase(victims, &caller);
  if (filter.address_alone && victims.empty()) refuse("ERR No such client");
  for (Session* victim : victims) victim == &caller ? victim->close() : victim->kill();
  filter.address_alone ? reply.send(Ok{}) : reply.send(victims.size());
}

bool client_unblock(Engine& engine, View id, LastWord reason) {
  const bool with_error = reason.word && !is_keyword(*reason.word, "TIMEOUT");
  if (with_error && !is_keyword(*reason.word, "ERROR")) refuse("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR");
  const auto found = Filter{.ids = {to_integer(id)}}.select(engine);
  if (found.empty() || !found.front()->is_blocked()) return false;
  engine.unblock(*found.front(), with_error ? "UNBLOCKED client unblocked via CLIENT UNBLOCK" : "");
  return true;
}

enum class ReplyMode : uint8_t { on, off, skip };
constexpr std::array<View, 3> keywords(ReplyMode /*unused*/) { return {"ON", "OFF", "SKIP"}; }

void client_reply(Call& call, Session& session, ReplyMode mode) {
  // EXEC has already said how many replies will follow.
  if (session.last_command != &call.command) refuse("ERR Command not allowed inside a transaction");
  if (mode == ReplyMode::on) {
    session.replies = Replies::on;
    session.direct_reply().send(Ok{});
  } else if (session.replies != Replies::off) {
    session.replies = mode == ReplyMode::off ? Replies::off : Replies::skip_next;
  }
}

Ok client_pause(Engine& engine, View timeout, LastWord mode) {
  constexpr std::chrono::milliseconds longest = std::chrono::years{100};  // More would overflow the clock.
  const bool writes_only = mode.word && is_keyword(*mode.word, "WRITE");
  if (mode.word && !writes_only && !is_keyword(*mode.word, "ALL")) refuse("ERR CLIENT PAUSE mode must be WRITE or ALL");
  const auto millis = parse_integer(timeout);
  if (!millis) refuse("ERR timeout is not an integer or out of range");
  if (*millis < 0) refuse("ERR timeout is negative");
  if (*millis > INT64_MAX - engine.now()) refuse("ERR timeout is out of range");
  engine.pause({engine.clock().monotonic() + std::min(std::chrono::milliseconds{*millis}, longest), writes_only});
  return {};
}

Ok client_unpause(Engine& engine) {
  engine.unpause();
  return {};
}

enum class Switch : uint8_t { off, on };
constexpr std::array<View, 2> keywords(Switch /*unused*/) { return {"OFF", "ON"}; }

Ok client_no_evict(Session& session, Switch wanted) {
  session.no_evict = wanted == Switch::on;
  return {};
}

Ok client_no_touch(Session& session, Switch wanted) {
  session.no_touch = wanted == Switch::on;
  return {};
}

}  // namespace

void check_client_name(View name) { check_printable(name, "Client names"); }

void declare_client_commands(const Registry::Group& group) {
  using enum Flags;
  group.add_container("CLIENT", "Inspects and manages connections.");
  group.add<client_id>({"CLIENT ID", "", "Gives this connection's id.", no_script});
  group.add<client_getname>({"CLIENT GETNAME", "", "Gives this connection's name.", no_script});
  group.add<client_setname>({"CLIENT SETNAME", "name", "Names this connection.", no_script});
  group.add<client_setinfo>(
      {"CLIENT SETINFO", "LIB-NAME|LIB-VER value", "Says which library this connection uses.", no_script});
  group.add<client_info>({"CLIENT INFO", "", "Describes this connection.", no_script});
  group.add<client_list>({"CLIENT LIST", "[TYPE type] [ID id [id ...]]",
                          "Describes all connections, those of a type or those with given ids.", admin | no_script});
  group.add<client_kill>({"CLIENT KILL", "filter [filter ...]",
                          "Closes the connections that pass every filter: `ID id`, `TYPE type`, `ADDR ip:port`, `LADDR "
                          "ip:port`, `USER name`, `MAXAGE seconds`, `SKIPME YES|NO`, or an `ip:port` alone.",
                          admin | no_script});
  group.add<client_unblock>(
      {"CLIENT UNBLOCK", "id [TIMEOUT|ERROR]", "Ends a blocked connection's wait.", admin | no_script});
  group.add<client_reply>(
      {"CLIENT REPLY", "ON|OFF|SKIP", "Turns this connection's replies on or off, or skips the next.", no_script});
  group.add<client_pause>({"CLIENT PAUSE", "milliseconds [WRITE|ALL]",
                           "Holds back all commands, or those that write, with expiry and delayed delivery.",
                           admin | no_script});
  group.add<client_unpause>({"CLIENT UNPAUSE", "", "Ends a pause of writes early.", admin | no_script});
  group.add<client_no_touch>({"CLIENT NO-TOUCH", "ON|OFF",
                              "Has this connection's commands, but for TOUCH, not count as uses of keys.", no_script});
  group.add<client_no_evict>({"CLIENT NO-EVICT", "ON|OFF",
                              "Only sets a flag, since no connection is ever evicted to free memory.",
                              admin | no_script});
}

}  // namespace millrace::builtin
