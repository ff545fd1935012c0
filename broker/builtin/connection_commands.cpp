#include "broker/access/users.h"
#include "broker/builtin/commands.h"
#include "broker/engine/engine.h"

namespace millrace::builtin {
namespace {

bool is_secret_in_auth(Words /*words*/, size_t index) { return index > 0; }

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

Ok select(Engine& engine, Session& session, int64_t db) {
  if (db != 0) refuse_in_cluster(engine, "SELECT");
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
  session.reads_from_follower = false;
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
  group.add<auth>({"AUTH",
                   "[username] password",
                   "Logs in, as `default` if no user is named.",
                   session_setup,
                   {},
                   is_secret_in_auth});
  group.add<select>({"SELECT", "index", "Chooses one of the 16 databases. A cluster has only the first.", fast});
  group.add<ping>({"PING", "[message]", "Answers with PONG, or with the message.", fast | while_subscribed});
  group.add<echo>({"ECHO", "message", "Answers with the message.", fast});
  group.in_categories("").add<time>({"TIME", "", "Gives the server's Unix time, in seconds and microseconds.", fast});
  group.add<reset>(
      {"RESET", "", "Makes the connection as it was when new.", session_setup | while_subscribed | unqueued});
  group.add<quit>(
      {"QUIT", "", "Closes the connection after its replies.", session_setup | while_subscribed | unqueued});
}

}  // namespace millrace::builtin
