#include <fmt/core.h>

#include "broker/builtin/commands.h"
#include "broker/commands/expiry.h"
#include "broker/engine/engine.h"

namespace millrace::builtin {
namespace {

/// All of EXPIRE after its key. The options are checked before the time is.
struct ExpireRequest {
  static constexpr Shape shape{.variable = true};
  int64_t amount = 0;
  ExpiryCondition condition;

  static ExpireRequest parse(Arguments& arguments) {
    const View amount = arguments.take();
    ExpiryCondition condition;
    while (!arguments.empty()) {
      if (!condition.take_option(arguments)) refuse(fmt::format("ERR Unsupported option {}", arguments.peek()));
    }
    if (condition.if_none && (condition.if_any || condition.if_later || condition.if_sooner)) {
      refuse("ERR NX and XX, GT or LT options at the same time are not compatible");
    }
    if (condition.if_later && condition.if_sooner) refuse("ERR GT and LT options at the same time are not compatible");
    return {to_integer(amount), condition};
  }
};

template <TimeForm Form>
bool expire(Call& call, const WriteAny& key, const ExpireRequest& request) {
  const Millis now = call.engine.now();
  const Millis time = to_expiry(call, Form, request.amount);
  if (!key.exists() || !request.condition.allows(key.expires_at(), time)) return false;
  time <= now ? key.emit(DropKey{}) : key.emit(SetExpiry{time});
  return true;
}

template <TimeForm Form>
int64_t expiry(Engine& engine, const ReadAny& key) {
  if (!key.exists()) return -2;
  if (key.expires_at() == never) return -1;
  const Millis millis = key.expires_at() - (is_relative(Form) ? engine.now() : 0);
  return is_in_seconds(Form) ? millis / 1000 + (millis % 1000 >= 500 ? 1 : 0) : millis;
}

bool persist(const WriteAny& key) {
  if (key.expires_at() == never) return false;
  key.emit(SetExpiry{never});
  return true;
}

}  // namespace

void declare_expiry_commands(const Registry::Group& group) {
  using enum Flags;
  using enum TimeForm;
  group.add<expire<seconds>>(
      {"EXPIRE", "key seconds [NX|XX|GT|LT]", "Has a key removed after some seconds.", fast | blind});
  group.add<expire<millis>>(
      {"PEXPIRE", "key milliseconds [NX|XX|GT|LT]", "Has a key removed after some milliseconds.", fast | blind});
  group.add<expire<unix_seconds>>(
      {"EXPIREAT", "key unix-seconds [NX|XX|GT|LT]", "Has a key removed at a time.", fast | blind});
  group.add<expire<unix_millis>>(
      {"PEXPIREAT", "key unix-milliseconds [NX|XX|GT|LT]", "Has a key removed at a time.", fast | blind});
  group.add<expiry<seconds>>({"TTL", "key", "Gives the seconds until a key expires.", fast});
  group.add<expiry<millis>>({"PTTL", "key", "Gives the milliseconds until a key expires.", fast});
  group.add<expiry<unix_seconds>>({"EXPIRETIME", "key", "Gives when a key expires, in Unix seconds.", fast});
  group.add<expiry<unix_millis>>({"PEXPIRETIME", "key", "Gives when a key expires, in Unix milliseconds.", fast});
  group.add<persist>({"PERSIST", "key", "Takes away a key's expiry.", fast | blind});
}

}  // namespace millrace::builtin
