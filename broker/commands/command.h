#pragma once

#include <optional>
#include <span>
#include <vector>

#include "broker/base/histogram.h"
#include "broker/commands/reply.h"
#include "broker/commands/wait.h"

namespace millrace {

class Demand;
class Engine;
class Keyspace;
class Session;
struct Call;

using Words = std::span<const View>;

/// `readonly`, `write`, `blocking` and `movable_keys` derive from the handler's signature, where it shows them.
enum class Flags : uint32_t {
  none = 0,
  readonly = 1 << 0,
  write = 1 << 1,
  blocking = 1 << 2,
  movable_keys = 1 << 3,
  fast = 1 << 4,
  grows = 1 << 5,  // It can add data.
  admin = 1 << 6,
  before_auth = 1 << 7,
  while_subscribed = 1 << 8,  // A subscribed RESP2 connection may send it.
  while_busy = 1 << 9,  // It runs in the middle of a script that is taking long, so it must not show or change data.
  unqueued = 1 << 10,   // It runs at once after MULTI.
  no_script = 1 << 11,
  may_write = 1 << 12,  // It has no key to write, yet is held back with the writes: PUBLISH, EVAL.
  // These say who may write while memory or disk is short: see Rationing.
  takes = 1 << 13,        // It takes, moves or settles work.
  unschedules = 1 << 14,  // What it takes may be about to be pushed elsewhere.
  bookkeeping = 1 << 15,  // It grows, but workers use it to keep track of jobs and of themselves.
  // These say what a user needs to run it. With none, a key that it reads needs %R, and one that it writes %RW.
  dangerous = 1 << 16,  // It is in that ACL category, as every admin command is.
  blind = 1 << 17,      // It shows nothing of the keys that it writes, so %W will do.
  moves = 1 << 18,      // The same goes for all its keys but the first.
  measures = 1 << 19,   // It shows only a key's size or type, or whether it has a member, so either right will do.
  consumes = 1 << 20,   // All that it writes is a record of what was read, so %R will do.
};

constexpr Flags operator|(Flags left, Flags right) {
  return static_cast<Flags>(static_cast<uint32_t>(left) | static_cast<uint32_t>(right));
}

/// What a declaration says in words. A subcommand is named in full, as in "XGROUP CREATE".
struct Declaration {
  View name;
  View args;
  View summary;
  Flags flags = Flags::none;
  View event;  // The keyspace event of its effects inside values, if it is not their own.
  /// Whether the word at this place may be a password, and so is never shown. Null if none can be.
  bool (*is_secret)(Words, size_t) = nullptr;
};

/// The positions of the keys that have fixed ones. A negative `last` counts from the end.
struct KeyRange {
  int first = 0;
  int last = 0;
  int step = 0;
};

struct CommandStats {
  uint64_t calls = 0;
  uint64_t rejected = 0;  // Before they ran.
  uint64_t failed = 0;
  // Reading the clock twice would add a third to a short command, so one call stands for those since the last that was
  // timed: see Stopwatch.
  uint32_t untimed = 0;
  uint32_t to_skip = 0;
  Histogram times;
};

struct Command {
  Declaration declaration;
  Bytes id;  // In lower case, as errors and COMMAND give it: "lpush", "xgroup|create".
  View group;
  View categories;    // The ACL categories that its flags do not show, with spaces between.
  size_t number = 0;  // Its place in the registry.
  int arity = 0;      // The number of words, the name included. Negative for that many or more.
  KeyRange keys;
  void (*run)(Call&) = nullptr;           // Null for a command that is only a home for subcommands.
  void (*state_demand)(Call&) = nullptr;  // Null unless limits apply to it: see Demand.
  void* service = nullptr;
  const Command* parent = nullptr;
  std::vector<const Command*> subcommands;
  mutable CommandStats stats;

  bool has(Flags flag) const { return (declaration.flags | flag) == declaration.flags; }
  bool uses_data() const { return has(Flags::readonly) || has(Flags::write) || has(Flags::may_write); }
  bool accepts(size_t words) const {
    return arity < 0 ? words >= static_cast<size_t>(-arity) : words == static_cast<size_t>(arity);
  }
};

/// What a user must be allowed, for a name in a request. The first four are for keys.
enum class Need : uint8_t { either, read, write, both, channel, pattern, every_key };

/// What the command needs for the key that comes after `earlier` others.
inline Need need_of(const Command& command, bool written, size_t earlier) {
  if (!written) return command.has(Flags::measures) ? Need::either : Need::read;
  if (command.has(Flags::consumes)) return Need::read;
  return command.has(Flags::blind) || (command.has(Flags::moves) && earlier > 0) ? Need::write : Need::both;
}

/// A key named by a request, or something else in it that takes permission.
struct KeyUse {
  View name;
  const Type* type;  // Null if any will do.
  bool written;
  Need need = Need::both;

  bool is_key() const { return need <= Need::both; }
};

/// What a command is run by. The broker runs some itself, to deliver a scheduled message or a dead letter.
enum class Origin : uint8_t { client, transaction, script, broker };

/// One run of a command.
struct Call {
  Engine& engine;
  Keyspace& keyspace;
  Session& session;
  Reply& reply;
  const Command& command;
  Words words;
  int db;
  Origin origin;
  /// If set, the arguments are only parsed, and the keys and channels among them are listed here.
  std::vector<KeyUse>* inspected = nullptr;
  /// Set if the handler has no reply yet.
  std::unique_ptr<Wait> wait = nullptr;
  /// Set for a command's `state_demand`.
  Demand* demand = nullptr;
};

}  // namespace millrace
