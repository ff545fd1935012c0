#include "streams/idempotent_add.h"

#include <fmt/core.h>

#include "broker/engine/engine.h"
#include "broker/keyspace/neutral.h"
#include "streams/commands.h"
#include "streams/entry_effects.h"

namespace millrace::streams {
namespace {

constexpr size_t tokens_expired_per_alarm = 32;

// A duplicate, an expiry or a new window changes no entry, so it must not abort a transaction that watches the stream.
// The stream must exist, and the effect must not bring its alarm forward.
void emit_unwatched(Engine& engine, const Write<Stream>& stream, const auto& effect) {
  engine.keyspace().log({stream.db(), stream.name()}, effect);
  effect.apply(stream.volatile_state());
}

View take_name(Arguments& arguments, View option, View what) {
  const View name = arguments.take();
  if (name.empty()) refuse(fmt::format("ERR syntax error, {} requires a non-empty {} ID", option, what));
  return name;
}

bool accept_setting(Arguments& arguments, View name, int64_t max, View unit, std::optional<int64_t>& setting) {
  if (arguments.size() < 2 || !arguments.accept(name)) return false;
  if (setting) refuse(fmt::format("ERR {} specified multiple times", name));
  setting = arguments.take<int64_t>();
  if (*setting < 1 || *setting > max) refuse(fmt::format("ERR {} must be between 1 and {} {}", name, max, unit));
  return true;
}

/// The options of XCFGSET, which are parsed only once the key is known to be a stream.
struct WindowChange {
  static constexpr Shape shape = options_shape;
  Words words;

  static WindowChange parse(Arguments& arguments) { return {arguments.take<Words>()}; }

  Idempotency::Window applied_to(Idempotency::Window old, Call& call) const {
    using Bounds = neutral::Stream::Idempotency;
    if (words.empty()) refuse("ERR At least one parameter must be specified");
    std::optional<int64_t> seconds;
    std::optional<int64_t> size;
    for (Arguments arguments{call, words}; !arguments.empty();) {
      if (!accept_setting(arguments, "IDMP-DURATION", Bounds::max_seconds, "seconds", seconds) &&
          !accept_setting(arguments, "IDMP-MAXSIZE", Bounds::max_size, "entries", size)) {
        refuse_syntax();
      }
    }
    return {seconds.value_or(old.seconds), size.value_or(old.size)};
  }
};

Ok xcfgset(Call& call, const Write<Stream>& stream, WindowChange change) {
  if (!stream.exists()) refuse("ERR no such key");
  const Idempotency::Window old = stream->idempotency.window();
  if (const auto window = change.applied_to(old, call); window != old) {
    emit_unwatched(call.engine, stream, SetTokenWindow{window});
  }
  return {};
}

}  // namespace

bool TokenOption::accept(Arguments& arguments) {
  const bool is_named = arguments.size() > 2 && arguments.accept("IDMP");
  if (!is_named && (arguments.size() < 2 || !arguments.accept("IDMPAUTO"))) return false;
  if (given()) refuse("ERR syntax error, IDMP/IDMPAUTO specified multiple times");
  producer_ = take_name(arguments, is_named ? "IDMP" : "IDMPAUTO", "producer");
  if (is_named) message_ = take_name(arguments, "IDMP", "idempotent");
  return true;
}

// Stored tokens depend on this sum, so it is part of the data format.
void TokenOption::complete(Words fields) {
  if (!given() || !message_.empty()) return;
  for (size_t half = 0; half < fingerprint_.size(); ++half) {
    for (size_t i = 0; i < fields.size(); i += 2) {
      fingerprint_[half] += hash_bytes(fields[i + 1], hash_bytes(fields[i], hash_bytes(bytes_of(half), 0)));
    }
  }
}

std::optional<Id> TokenOption::recognise(Engine& engine, const Write<Stream>& stream) const {
  const std::optional<Id> original = stream->idempotency.find(token());
  if (original) emit_unwatched(engine, stream, CountDuplicate{});
  return original;
}

void expire_tokens(Engine& engine, const Write<Stream>& stream) {
  for (size_t left = tokens_expired_per_alarm; left > 0 && stream->idempotency.next_alarm() <= engine.now(); --left) {
    emit_unwatched(engine, stream, ForgetOldestToken{});
  }
}

void declare_idempotency_commands(const Registry::Group& group) {
  group.add<xcfgset>({"XCFGSET", "key [IDMP-DURATION seconds] [IDMP-MAXSIZE count]",
                      "Sets how long, and how many, idempotent adds are remembered.", Flags::fast | Flags::blind});
}

}  // namespace millrace::streams
