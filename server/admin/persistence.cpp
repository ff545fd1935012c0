#include "broker/engine/transaction.h"
#include "persistence/compactor.h"
#include "server/admin/commands.h"
#include "server/broker.h"

namespace millrace::server {
namespace {

Status bgrewriteaof(Broker& broker) {
  if (!broker.storage().request_compaction()) refuse("ERR Background append only file rewriting already in progress");
  return {"Background append only file rewriting started"};
}

Status bgsave(Broker& broker, Call& call, std::optional<Words> options) {
  Arguments rest{call, options.value_or(Words{})};
  rest.accept("SCHEDULE");
  if (!rest.empty()) refuse_syntax();
  if (!broker.storage().compactor().request_save()) refuse("ERR Background save already in progress");
  return {call.origin == Origin::client ? "Background saving started" : "Background saving scheduled"};
}

Ok save_now(Broker& broker, Session& session) {
  refuse_in_transaction(session);
  if (broker.storage().status().saving) refuse("ERR Background save already in progress");
  if (!broker.node().is_all_committed()) refuse("ERR the latest writes are not yet on the other nodes; use BGSAVE");
  if (!broker.storage().compactor().save()) refuse("ERR the snapshot could not be written; see the server's log");
  return {};
}

int64_t lastsave(Broker& broker) { return broker.storage().status().last_save_time / 1000; }

Timeout timeout_in_millis(View word) {
  const auto millis = parse_integer(word);
  if (!millis) refuse("ERR timeout is not an integer or out of range");
  if (*millis < 0) refuse("ERR timeout is negative");
  return {std::chrono::milliseconds{*millis}};
}

OrWait<int64_t> wait_for_replicas(Broker& broker, Session& session, int64_t replicas, View timeout) {
  if (!broker.node().is_leader()) refuse("ERR WAIT cannot be used with replica instances.");
  return broker.node().await_followers(session, replicas, false, timeout_in_millis(timeout),
                                       [](Reply& reply, int64_t followers) { reply.integer(followers); });
}

struct SyncedCopies {
  bool local;
  int64_t followers;

  void send(Reply& reply) const {
    reply.array(2);
    reply.integer(local ? 1 : 0);
    reply.integer(followers);
  }
};

OrWait<SyncedCopies> waitaof(Broker& broker, Call& call, int64_t local, int64_t replicas, View timeout) {
  if (local < 0 || local > 1) refuse("ERR value is out of range, value must between 0 and 1");
  if (replicas < 0) refuse("ERR value is out of range, must be positive");
  const Timeout limit = timeout_in_millis(timeout);
  if (!broker.node().is_leader()) refuse("ERR WAITAOF cannot be used with replica instances.");
  const bool is_logged = broker.settings().appendonly;
  if (local > 0 && !is_logged) refuse("ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.");
  // With `always` the reply itself waits for the sync. A transaction or script cannot be committed halfway.
  const bool is_gated = broker.settings().appendfsync == AppendFsync::always;
  if (local > 0 && !is_gated && call.origin == Origin::client) broker.storage().log().sync();
  const bool is_synced = is_logged && (is_gated || broker.storage().log().is_synced());
  auto outcome = broker.node().await_followers(
      call.session, replicas, true, limit,
      [is_synced](Reply& reply, int64_t count) { SyncedCopies{is_synced, count}.send(reply); });
  if (auto* wait = std::get_if<Wait>(&outcome)) return std::move(*wait);
  return SyncedCopies{is_synced, std::get<int64_t>(outcome)};
}

}  // namespace

void declare_persistence(const Registry::Group& group, Broker& broker) {
  constexpr Flags flags = Flags::admin | Flags::no_script;
  group.add<bgrewriteaof>({"BGREWRITEAOF", "", "Starts compacting the log, in the background.", flags}, &broker);
  group.add<bgsave>({"BGSAVE", "[SCHEDULE]", "Starts a snapshot, in the background.", flags}, &broker);
  group.add<save_now>({"SAVE", "", "Writes a snapshot, while all clients wait.", flags | Flags::unqueued}, &broker);
  group.add<lastsave>(
      {"LASTSAVE", "", "Gives the Unix time of the last snapshot, or of the start.", Flags::fast | Flags::admin},
      &broker);
  const Registry::Group waits = group.in_categories("connection");
  waits.add<wait_for_replicas>(
      {"WAIT", "numreplicas timeout", "Waits until that many followers have all writes so far, and counts them."},
      &broker);
  waits.add<waitaof>({"WAITAOF", "numlocal numreplicas timeout", "Waits until all writes so far are synced."}, &broker);
}

}  // namespace millrace::server
