#pragma once

#include "broker/engine/engine.h"
#include "broker/scripting/lua_reply.h"

namespace millrace::scripting {

/// Takes `redis.call` straight to a command's handler. Once its buffers have grown, it allocates only Lua values.
class Bridge {
 public:
  explicit Bridge(Engine& engine) : engine_{engine} {}

  /// Starts a script in its caller's database, and as the same user.
  void begin(const Call& call, bool read_only, size_t max_written);
  /// Whether the script has called a command that writes.
  bool has_written() const { return has_written_; }
  Protocol protocol() const { return session_.protocol(); }
  void set_protocol(Protocol protocol) { session_.set_protocol(protocol); }

  /// Runs the command that a Lua function's arguments spell, and pushes its reply. Returns false if that is an error.
  bool call(lua_State* lua);
  /// Counts the error that `call` has pushed, for INFO. One that ends the script is counted as the script's own.
  void count_error(lua_State* lua);

  /// A Lua function's arguments as words, valid until it returns or this is called again. These throw CommandError.
  Words read_words(lua_State* lua);
  /// Whether the script's user may send this request.
  bool is_allowed(const Command& command, Words words);
  /// Null if there is no such command.
  const Command* find_command(Words words);

 private:
  const Command& admit(Words words);

  Engine& engine_;
  Session session_{engine_};
  bool read_only_ = false;
  bool has_written_ = false;
  size_t writable_ = 0;  // Its writes wait in memory until it ends, even those that replace each other.
  LuaReply reply_;
  std::vector<View> words_;
  std::vector<DoubleText> numbers_;
  std::array<const Command*, 1024> recent_commands_{};
};

/// Pushes the `redis` table, which also brings `random` and `randomseed` for the sandbox to move to `math`.
void push_redis_api(lua_State* lua, Bridge& bridge, uint64_t seed);

}  // namespace millrace::scripting
