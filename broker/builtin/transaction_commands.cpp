#include <absl/cleanup/cleanup.h>

#include "broker/builtin/commands.h"
#include "broker/engine/engine.h"
#include "broker/engine/transaction.h"
#include "broker/limits/admission.h"
#include "broker/shortage/rationing.h"

namespace millrace::builtin {
namespace {

Ok multi(Session& session) {
  if (session.transaction) refuse("ERR MULTI calls can not be nested");
  session.transaction = std::make_unique<Transaction>();
  return {};
}

void exec(Call& call, Engine& engine, Session& session, Reply& reply) {
  if (!session.transaction) refuse("ERR EXEC without MULTI");
  const auto transaction = std::move(session.transaction);
  const bool overtaken = session.watched && session.watched->any_changed();
  session.watched.reset();
  if (transaction->refused) refuse("EXECABORT Transaction discarded because of previous errors.");
  if (overtaken) {
    reply.null_array();
    return;
  }

  engine.rationing().admit(*transaction, session);
  engine.admission().begin_transaction(call, *transaction);
  const absl::Cleanup finish = [&] { engine.admission().end_transaction(); };
  reply.array(transaction->queue.size());
  for (const auto& [command, request] : transaction->queue) {
    try {
      engine.run_nested(Origin::transaction, session, reply, *command, request.words());
    } catch (const ReplyTooLarge& error) {
      refuse(Bytes{"EXECABORT Transaction discarded because of: "} + error.what());
    } catch (const CommandError& error) {
      engine.send_error(reply, error.what());
    }
  }
}

Ok discard(Session& session) {
  if (!session.transaction) refuse("ERR DISCARD without MULTI");
  session.end_transaction();
  return {};
}

Ok watch(Engine& engine, Session& session, const Many<ReadAny>& keys) {
  if (session.transaction) refuse("ERR WATCH inside MULTI is not allowed");
  if (!session.watched) session.watched = std::make_unique<WatchedKeys>(engine.keyspace());
  for (const ReadAny& key : keys) session.watched->add(key.db(), key.name());
  return {};
}

Ok unwatch(Session& session) {
  session.watched.reset();
  return {};
}

}  // namespace

void declare_transaction_commands(const Registry::Group& group) {
  using enum Flags;
  constexpr Flags control = no_script | unqueued | while_busy | fast;
  group.add<multi>({"MULTI", "", "Starts to queue commands for EXEC.", control});
  group.add<exec>({"EXEC", "", "Runs the queued commands as one atomic change.", no_script | unqueued});
  group.add<discard>({"DISCARD", "", "Drops the queued commands, and forgets the watched keys.", control});
  group.add<watch>(
      {"WATCH", "key [key ...]", "Makes the next EXEC do nothing if one of these keys changes.", control | measures});
  group.add<unwatch>({"UNWATCH", "", "Forgets the watched keys.", no_script | while_busy | fast});
}

}  // namespace millrace::builtin
