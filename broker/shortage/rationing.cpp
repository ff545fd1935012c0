#include "broker/shortage/rationing.h"

#include <algorithm>

#include "broker/engine/transaction.h"
#include "broker/limits/admission.h"
#include "broker/shortage/evictor.h"

namespace millrace::shortage {
namespace {

// Enough for a worker to start, or to send hours of heartbeats.
constexpr size_t allowance_per_client = 64 * kib;
constexpr size_t most_earned = 16 * mib;

size_t size_of(Words words) {
  size_t size = 0;
  for (const View word : words) size += word.size();
  return size;
}

// A string that expires is a lock, a heartbeat or a result.
bool is_lease(const Command& command, Words words) {
  if (command.id == "setex" || command.id == "psetex") return true;
  return command.id == "set" && std::ranges::any_of(words.subspan(3), [](View word) {
           return is_keyword(word, "EX") || is_keyword(word, "PX") || is_keyword(word, "EXAT") ||
                  is_keyword(word, "PXAT");
         });
}

bool is_bookkeeping(const Command& command, Words words) {
  return command.has(Flags::bookkeeping) || is_lease(command, words);
}

// The rest of a script cannot be refused, so less may open one. A producer's starts by counting or by making a job.
bool opens_bookkeeping_script(const Call& call) {
  if (is_lease(call.command, call.words)) return true;
  if (!call.command.id.starts_with("h")) return false;
  return call.command.has(Flags::bookkeeping) && call.keyspace.find({call.db, call.words[1]}) != nullptr;
}

bool runs_script(const Command& command) { return command.has(Flags::may_write | Flags::no_script); }

}  // namespace

View Rationing::error_for(Shortage shortage) {
  if (shortage.of == Resource::memory) return "OOM command not allowed when used memory > 'maxmemory'.";
  if (shortage.of == Resource::disk) return "ERR the disk is full: no new data is accepted until there is space";
  return {};
}

Shortage Rationing::look(size_t bytes) {
  const Shortage shortage = engine_.journal().shortage_for(bytes);
  if (!shortage) [[likely]]
    return shortage;
  // One request that is too large is no shortage for the others.
  update();
  return shortage.of == Resource::memory && engine_.evictor().can_make_room() ? Shortage{} : shortage;
}

void Rationing::note(Shortage shortage) {
  if (std::exchange(is_on_, static_cast<bool>(shortage)) || !shortage) return;
  ++shortages_;
  earned_ = 0;
}

void Rationing::admit(const Call& call, Session& client) {
  const Command& command = call.command;
  if (!command.has(Flags::write)) return;
  if (!command.has(Flags::grows)) return admit_take(call, client);
  const bool is_script = call.origin == Origin::script;
  if (call.origin != Origin::client && engine_.admission().is_under_way(call.origin)) return;
  if (is_script && script_is_admitted_) return;

  const size_t bytes = size_of(call.words);
  const Shortage shortage = look(bytes);
  if (!shortage) [[likely]]
    return;
  const bool is_kept = is_script ? opens_bookkeeping_script(call) : is_bookkeeping(command, call.words);
  if (is_kept && spend(client, shortage, bytes)) return;
  const bool requeues = !is_script && std::exchange(ration_of(client).may_requeue, false);
  if (!requeues || !is_on_ || shortage.depth == Depth::last) refuse_write(error_for(shortage));
}

void Rationing::admit_take(const Call& call, Session& client) {
  const bool opens_script =
      call.origin == Origin::script && !script_is_admitted_ && !engine_.admission().is_under_way(call.origin);
  if (opens_script) {
    const Shortage shortage = look(0);
    if (shortage.depth == Depth::last) refuse_write(error_for(shortage));
  }
  if (!call.command.has(Flags::takes)) return;
  if (opens_script) script_is_admitted_ = true;
  Ration& ration = ration_of(client);
  ration.spent = 0;
  // A scheduler takes a job off its set and then pushes it. Refusing the push would lose the job.
  ration.may_requeue = call.command.has(Flags::unschedules) && call.origin != Origin::transaction &&
                       call.keyspace.find({call.db, call.words[1]}) != nullptr;
}

void Rationing::admit(const Transaction& transaction, Session& client) {
  const auto any = [&](auto test) { return std::ranges::any_of(transaction.queue, test); };
  if (!any([](const auto& queued) { return queued.command->has(Flags::grows) || runs_script(*queued.command); })) {
    return;
  }
  const Shortage shortage = look(transaction.memory);
  if (!shortage) [[likely]]
    return;

  const bool requeues = std::exchange(ration_of(client).may_requeue, false);
  const bool takes = any([](const auto& queued) { return queued.command->has(Flags::takes); });
  if ((takes || requeues) && is_on_ && shortage.depth != Depth::last) return;
  size_t bytes = 0;
  const bool produces = any([&](const auto& queued) {
    const Command& command = *queued.command;
    if (!command.has(Flags::grows)) return runs_script(command);
    bytes += size_of(queued.request.words());
    return !is_bookkeeping(command, queued.request.words());
  });
  if (produces || !spend(client, shortage, bytes)) {
    refuse_write("EXECABORT Transaction discarded because of: " + Bytes{error_for(shortage)});
  }
}

Ration& Rationing::ration_of(Session& client) const {
  if (client.ration.shortage != shortages_) client.ration = {.shortage = shortages_};
  return client.ration;
}

bool Rationing::spend(Session& client, Shortage shortage, size_t bytes) {
  if (!is_on_ || shortage.depth != Depth::first) return false;
  if (Ration& ration = ration_of(client); ration.spent + bytes <= allowance_per_client) {
    ration.spent += bytes;
    return true;
  }
  if (bytes > earned_) return false;
  earned_ -= bytes;
  return true;
}

// A worker may write a job back whole, with a little around it, and on another connection than it came by.
void Rationing::earn(size_t bytes) { earned_ = std::min(earned_ + bytes + bytes / 2, most_earned); }

void Rationing::refuse_write(View error) {
  ++engine_.stats().shortage_refusals;
  refuse(error);
}

}  // namespace millrace::shortage
