#include <fmt/core.h>

#include "broker/access/users.h"
#include "broker/builtin/commands.h"
#include "broker/builtin/redis_version.h"
#include "broker/engine/engine.h"

namespace millrace::builtin {
namespace {

struct Credentials {
  View user;
  View password;
};

struct Greeting {
  static constexpr Shape shape = options_shape;
  std::optional<Protocol> protocol;
  std::optional<Credentials> credentials;
  std::optional<View> name;

  static Greeting parse(Arguments& arguments) {
    if (arguments.empty()) return {};
    const int64_t version =
        arguments.take_integer(INT64_MIN, INT64_MAX, "ERR Protocol version is not an integer or out of range");
    if (version != 2 && version != 3) refuse("NOPROTO unsupported protocol version");
    Greeting greeting{.protocol = static_cast<Protocol>(version)};
    while (!arguments.empty()) {
      if (arguments.size() > 2 && arguments.accept("AUTH")) {
        greeting.credentials = {arguments.take(), arguments.take()};
      } else if (arguments.size() > 1 && arguments.accept("SETNAME")) {
        greeting.name = arguments.take();
        check_client_name(*greeting.name);
      } else {
        const bool is_known = is_keyword(arguments.peek(), "AUTH") || is_keyword(arguments.peek(), "SETNAME");
        refuse(fmt::format("ERR Syntax error in HELLO option '{}'", is_known ? arguments.peek() : "(redacted)"));
      }
    }
    return greeting;
  }
};

bool is_secret_in_auth(Words /*words*/, size_t index) { return index > 0; }

// In a request that is malformed, a password could be anywhere.
bool is_secret_in_hello(Words words, size_t index) {
  if (index == 0 || is_keyword(words[index], "AUTH") || is_keyword(words[index], "SETNAME")) return false;
  if (index == 1) return words[index] != "2" && words[index] != "3";
  return !is_keyword(words[index - 1], "SETNAME");
}

Ok auth(Call& call, Engine& engine, View first, std::optional<Words> rest) {
  if (rest && rest->size() > 1) refuse_syntax();
  if (!rest && engine.users().anonymous() != nullptr) {
    refuse(
        "ERR AUTH <password> called without any password configured for the default user. Are you sure your "
        "configuration is correct?");
  }
  engine.users().log_in(call, rest ? first : access::default_user, rest ? rest->front() : first);
  return {};
}

void hello(Call& call, Engine& engine, Session& session, Reply& reply, const Greeting& greeting) {
  if (greeting.credentials) engine.users().log_in(call, greeting.credentials->user, greeting.credentials->password);
  if (!session.authenticated) {
    refuse(
        "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> "
        "<pass> option can be used to authenticate the client and select the RESP protocol version at the same time");
  }
  if (greeting.name) session.name = *greeting.name;
  if (greeting.protocol) session.set_protocol(*greeting.protocol);
  reply.fields("server", "redis", "version", redis_version, "proto", static_cast<int>(session.protocol()), "id",
               session.id, "mode", "standalone", "role", "master", "modules", Words{});
}

Ok select(Session& session, int64_t db) {
  session.db = to_database(db);
  return {};
}

void ping(Session& session, Reply& reply, std::optional<View> message) {
  if (session.is_subscribed() && reply.protocol() == Protocol::resp2) {
    reply.tuple("pong", message.value_or(""));
  } else {
    message ? reply.bulk(*message) : reply.status("PONG");
  }
}

View echo(View message) { return message; }

void time(Engine& engine, Reply& reply) {
  constexpr int64_t micros_per_second = 1'000'000;
  const int64_t micros = std::chrono::floor<std::chrono::microseconds>(engine.clock().wall()).count();
  reply.tuple(std::to_string(micros / micros_per_second), std::to_string(micros % micros_per_second));
}

void reset(Engine& engine, Session& session) {
  engine.forget(session);
  session.db = 0;
  session.name.clear();
  engine.users().log_out(session);
  session.set_protocol(Protocol::resp2);
  session.no_evict = false;
  session.no_touch = false;
  session.replies = Replies::on;
  session.direct_reply().status("RESET");
}

Ok quit(Session& session, std::optional<Words> /*ignored*/) {
  session.close();
  return {};
}

}  // namespace

void declare_connection_commands(const Registry::Group& group) {
  using enum Flags;
  constexpr Flags session_setup = fast | before_auth | no_script | while_busy;
  group.add<hello>({"HELLO",
                    "[protover [AUTH username password] [SETNAME clientname]]",
                    "Chooses RESP2 or RESP3, and describes the server.",
                    session_setup,
                    {},
                    is_secret_in_hello});
  group.add<auth>({"AUTH",
                   "[username] password",
                   "Logs in, as `default` if no user is named.",
                   session_setup,
                   {},
                   is_secret_in_auth});
  group.add<select>({"SELECT", "index", "Chooses one of the 16 databases.", fast});
  group.add<ping>({"PING", "[message]", "Answers with PONG, or with the message.", fast | while_subscribed});
  group.add<echo>({"ECHO", "message", "Answers with the message.", fast});
  group.in_categories("").add<time>({"TIME", "", "Gives the server's Unix time, in seconds and microseconds.", fast});
  group.add<reset>(
      {"RESET", "", "Makes the connection as it was when new.", session_setup | while_subscribed | unqueued});
  group.add<quit>(
      {"QUIT", "", "Closes the connection after its replies.", session_setup | while_subscribed | unqueued});
}

}  // namespace millrace::builtin
