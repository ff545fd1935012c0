#include "streams/commands.h"
#include "streams/custody.h"
#include "streams/dead_letters.h"
#include "streams/idempotent_add.h"

namespace millrace::streams {
namespace {

constexpr size_t entries_per_turn = 64;

void attend_to_group(const OpenGroup& group, Millis now) {
  Group& state = group.volatile_state();
  group.stream().volatile_state().wakeups.set(group.name(), state, never);
  if (state.readers_at <= now) {
    state.readers_at = never;
    group.wake_readers();
  }
  group.attend_by(state.readers_at);
  if (group->policy() == nullptr) return;
  Custody{group}.expire(entries_per_turn);
  send_dead_letters(group, 2 * entries_per_turn);
}

}  // namespace

void attend(Engine& engine, const Write<Stream>& stream) {
  expire_tokens(engine, stream);
  answer_summons(engine, stream);
  const Millis now = monotonic_millis(engine.clock());
  Wakeups& wakeups = stream.volatile_state().wakeups;
  wakeups.align(engine.now(), now);
  if (const auto name = wakeups.first_due(now)) attend_to_group({engine, stream, *name}, now);
}

}  // namespace millrace::streams
