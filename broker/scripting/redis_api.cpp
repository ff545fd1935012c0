// The functions of the `redis` table.

#include <spdlog/spdlog.h>

#include <charconv>
#include <cmath>

#include "broker/builtin/redis_version.h"
#include "broker/scripting/bridge.h"
#include "broker/scripting/script.h"

namespace millrace::scripting {
namespace {

constexpr std::array log_levels{spdlog::level::trace, spdlog::level::debug, spdlog::level::info, spdlog::level::warn};
constexpr int replicate_all = 3;

/// It lives in the interpreter's memory.
struct Context {
  Bridge* bridge;
  std::array<uint16_t, 3> rand48;
};

Bridge& bridge_of(lua_State* lua) { return *context_of<Context>(lua).bridge; }

[[noreturn]] void raise_reply(lua_State* lua, View message) {
  push_tagged(lua, "err", message);
  raise_top(lua);
}

int call(lua_State* lua) {
  if (!bridge_of(lua).call(lua)) raise_top(lua);
  return 1;
}

int pcall(lua_State* lua) {
  if (Bridge& bridge = bridge_of(lua); !bridge.call(lua)) bridge.count_error(lua);
  return 1;
}

bool has_one_string(lua_State* lua) {
  if (lua_gettop(lua) == 1 && lua_type(lua, 1) == LUA_TSTRING) return true;
  push_tagged(lua, "err", "ERR wrong number or type of arguments");
  return false;
}

int status_reply(lua_State* lua) {
  if (has_one_string(lua)) push_tagged(lua, "ok", view_at(lua, 1));
  return 1;
}

int error_reply(lua_State* lua) {
  if (!has_one_string(lua)) return 1;
  View text = view_at(lua, 1);
  if (text.starts_with('-')) text.remove_prefix(1);
  while (text.ends_with('\r') || text.ends_with('\n')) text.remove_suffix(1);
  const bool has_code = text.find(' ') != View::npos;
  push_tagged(lua, "err", fmt::format("{}{}", has_code ? "" : "ERR ", text));
  return 1;
}

int sha1hex(lua_State* lua) {
  if (lua_gettop(lua) != 1) raise_reply(lua, "ERR wrong number of arguments");
  const Sha1 sha = sha1_of(view_at(lua, 1));
  push(lua, {sha.data(), sha.size()});
  return 1;
}

int log(lua_State* lua) {
  if (lua_gettop(lua) < 2) raise_reply(lua, "ERR redis.log() requires two arguments or more.");
  if (lua_isnumber(lua, 1) == 0) raise_reply(lua, "ERR First argument must be a number (log level).");
  const auto level = static_cast<size_t>(truncated(lua_tonumber(lua, 1)));
  if (level >= log_levels.size()) raise_reply(lua, "ERR Invalid log level.");
  constexpr size_t max_line_size = 4 * kib;
  Bytes line;
  for (int i = 2; i <= lua_gettop(lua) && line.size() < max_line_size; ++i) {
    if (lua_isstring(lua, i) != 0) (line += ' ') += view_at(lua, i).substr(0, max_line_size);
  }
  // A script must not forge a line of the log, or steer a terminal.
  std::ranges::replace_if(line, [](unsigned char letter) { return letter < ' ' || letter == '\x7f'; }, ' ');
  spdlog::log(log_levels[level], "Script:{}", View{line}.substr(0, max_line_size));
  return 0;
}

int setresp(lua_State* lua) {
  if (lua_gettop(lua) != 1) raise_reply(lua, "ERR redis.setresp() requires one argument.");
  const int64_t version = truncated(lua_tonumber(lua, 1));
  if (version != 2 && version != 3) raise_reply(lua, "ERR RESP version must be 2 or 3.");
  bridge_of(lua).set_protocol(static_cast<Protocol>(version));
  return 0;
}

// Every effect is logged, whatever the script asks for: later effects would not replay without it.
int set_repl(lua_State* lua) {
  if (lua_gettop(lua) != 1) raise_reply(lua, "ERR redis.set_repl() requires one argument.");
  if (const int64_t flags = truncated(lua_tonumber(lua, 1)); flags < 0 || flags > replicate_all) {
    raise_reply(lua, "ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.");
  }
  return 0;
}

int replicate_commands(lua_State* lua) {
  lua_pushboolean(lua, 1);
  return 1;
}

int acl_check_cmd(lua_State* lua) {
  Bytes refusal;
  bool is_allowed = false;
  try {
    const Words words = bridge_of(lua).read_words(lua);
    const Command* command = bridge_of(lua).find_command(words);
    if (command == nullptr) refuse("ERR Invalid command passed to redis.acl_check_cmd()");
    if (!command->accepts(words.size())) refuse("ERR Wrong number of args for redis.acl_check_cmd()");
    is_allowed = bridge_of(lua).is_allowed(*command, words);
  } catch (const CommandError& error) {
    refusal = error.what();
  }
  if (!refusal.empty()) raise_reply(lua, refusal);
  lua_pushboolean(lua, is_allowed ? 1 : 0);
  return 1;
}

// There is no debugger, and these are what its calls give when it is off.
int breakpoint(lua_State* lua) {
  lua_pushboolean(lua, 0);
  return 1;
}
int debug(lua_State* /*lua*/) { return 0; }

// POSIX's rand48, so that a seed gives the numbers that it gives in Redis.
std::array<uint16_t, 3> seeded_rand48(uint64_t seed) {
  constexpr uint16_t low_bits = 0x330e;
  return {low_bits, static_cast<uint16_t>(seed), static_cast<uint16_t>(seed >> 16)};
}

int randomseed(lua_State* lua) {
  context_of<Context>(lua).rand48 = seeded_rand48(truncated(luaL_checknumber(lua, 1)));
  return 0;
}

int random(lua_State* lua) {
  const double fraction = static_cast<double>(nrand48(context_of<Context>(lua).rand48.data()) % INT32_MAX) / INT32_MAX;
  const int count = lua_gettop(lua);
  if (count > 2) raise_here(lua, "wrong number of arguments");
  if (count == 0) {
    lua_pushnumber(lua, fraction);
    return 1;
  }
  const double low = count == 2 ? std::trunc(luaL_checknumber(lua, 1)) : 1;
  const double high = std::trunc(luaL_checknumber(lua, count));
  luaL_argcheck(lua, low <= high, count, "interval is empty");
  lua_pushnumber(lua, std::floor(fraction * (high - low + 1)) + low);
  return 1;
}

// A byte for each part.
int version_number() {
  int number = 0;
  for (size_t start = 0; start < redis_version.size();) {
    int part = 0;
    start = std::from_chars(redis_version.begin() + start, redis_version.end(), part).ptr - redis_version.begin() + 1;
    number = (number << 8) + part;
  }
  return number;
}

}  // namespace

void push_redis_api(lua_State* lua, Bridge& bridge, uint64_t seed) {
  auto* context = static_cast<Context*>(lua_newuserdata(lua, sizeof(Context)));
  std::construct_at(context, Context{&bridge, seeded_rand48(seed)});
  luaL_ref(lua, LUA_REGISTRYINDEX);
  push_functions(lua,
                 {{"call", call},
                  {"pcall", pcall},
                  {"status_reply", status_reply},
                  {"error_reply", error_reply},
                  {"sha1hex", sha1hex},
                  {"log", log},
                  {"setresp", setresp},
                  {"set_repl", set_repl},
                  {"replicate_commands", replicate_commands},
                  {"acl_check_cmd", acl_check_cmd},
                  {"breakpoint", breakpoint},
                  {"debug", debug},
                  {"random", random},
                  {"randomseed", randomseed}},
                 context);

  const std::initializer_list<std::pair<const char*, int>> constants{{"LOG_DEBUG", 0},
                                                                     {"LOG_VERBOSE", 1},
                                                                     {"LOG_NOTICE", 2},
                                                                     {"LOG_WARNING", 3},
                                                                     {"REPL_NONE", 0},
                                                                     {"REPL_AOF", 1},
                                                                     {"REPL_SLAVE", 2},
                                                                     {"REPL_REPLICA", 2},
                                                                     {"REPL_ALL", replicate_all},
                                                                     {"REDIS_VERSION_NUM", version_number()}};
  for (const auto& [name, value] : constants) {
    lua_pushinteger(lua, value);
    lua_setfield(lua, -2, name);
  }
  push(lua, redis_version);
  lua_setfield(lua, -2, "REDIS_VERSION");
}

}  // namespace millrace::scripting
