#include "broker/builtin/hello.h"

#include <fmt/core.h>

#include "broker/access/users.h"
#include "broker/builtin/commands.h"
#include "broker/builtin/redis_version.h"
#include "broker/engine/engine.h"

namespace millrace::builtin {
namespace {

// In a request that is malformed, a password could be anywhere.
bool is_secret_in_hello(Words words, size_t index) {
  if (index == 0 || is_keyword(words[index], "AUTH") || is_keyword(words[index], "SETNAME")) return false;
  if (index == 1) return words[index] != "2" && words[index] != "3";
  return !is_keyword(words[index - 1], "SETNAME");
}

}  // namespace

Greeting Greeting::parse(Arguments& arguments) {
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

Declaration hello_declaration() {
  return {"HELLO",
          "[protover [AUTH username password] [SETNAME clientname]]",
          "Chooses RESP2 or RESP3, and describes the server.",
          session_setup,
          {},
          is_secret_in_hello};
}

void answer_hello(Call& call, const Greeting& greeting, View role) {
  Session& session = call.session;
  if (greeting.credentials)
    call.engine.users().log_in(call, greeting.credentials->user, greeting.credentials->password);
  if (!session.authenticated) {
    refuse(
        "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> "
        "<pass> option can be used to authenticate the client and select the RESP protocol version at the same time");
  }
  if (greeting.name) session.name = *greeting.name;
  if (greeting.protocol) session.set_protocol(*greeting.protocol);
  call.reply.fields("server", "redis", "version", redis_version, "proto", static_cast<int>(session.protocol()), "id",
                    session.id, "mode", call.engine.is_in_cluster() ? "cluster" : "standalone", "role", role, "modules",
                    Words{});
}

}  // namespace millrace::builtin
