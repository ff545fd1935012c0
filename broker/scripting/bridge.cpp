#include "broker/scripting/bridge.h"

#include "broker/access/users.h"
#include "broker/limits/admission.h"

namespace millrace::scripting {

void Bridge::begin(const Call& call, bool read_only, size_t max_written) {
  session_.db = call.db;
  session_.user = call.session.user;
  session_.no_touch = call.session.no_touch;
  session_.set_protocol(Protocol::resp2);
  read_only_ = read_only;
  has_written_ = false;
  writable_ = max_written;
  engine_.admission().begin_script();
}

Words Bridge::read_words(lua_State* lua) {
  const size_t count = lua_gettop(lua);
  if (count == 0) refuse("ERR Please specify at least one argument for this redis lib call");
  if (count > words_.size()) {
    words_.resize(count);
    numbers_.reserve(count);
  }
  numbers_.clear();
  for (size_t i = 0; i < count; ++i) {
    const int index = static_cast<int>(i + 1);
    const int type = lua_type(lua, index);
    if (type == LUA_TSTRING) {
      words_[i] = view_at(lua, index);
    } else if (type == LUA_TNUMBER) {
      // Lua's own spelling would keep only 14 digits. Adding zero takes the sign off a negative zero.
      words_[i] = numbers_.emplace_back(lua_tonumber(lua, index) + 0.0).view();
    } else {
      refuse("ERR Lua redis lib command arguments must be strings or integers");
    }
  }
  return {words_.data(), count};
}

const Command* Bridge::find_command(Words words) {
  // Lua interns strings, so a name's address is a hash that costs nothing.
  constexpr size_t string_alignment = 16;
  const Command*& recent =
      recent_commands_[std::bit_cast<uintptr_t>(words[0].data()) / string_alignment % recent_commands_.size()];
  if (recent != nullptr && is_keyword(words[0], recent->declaration.name)) [[likely]]
    return recent;
  try {
    const Command& command = engine_.registry().identify(words);
    if (command.parent == nullptr && command.subcommands.empty()) recent = &command;
    return &command;
  } catch (const CommandError&) {
    return nullptr;
  }
}

bool Bridge::is_allowed(const Command& command, Words words) {
  return session_.user == nullptr || !engine_.users().judge(*session_.user, command, words).denial;
}

const Command& Bridge::admit(Words words) {
  const Command* command = find_command(words);
  if (command == nullptr) refuse("ERR Unknown Redis command called from script");
  const auto reject = [&](View reason) {
    ++command->stats.rejected;
    refuse(reason);
  };
  if (!command->accepts(words.size())) reject("ERR Wrong number of args calling Redis command from script");
  if (command->has(Flags::no_script)) reject("ERR This Redis command is not allowed from script");
  if (read_only_ && (command->has(Flags::write) || command->has(Flags::may_write))) {
    reject("ERR Write commands are not allowed from read-only scripts.");
  }
  if (!command->has(Flags::write)) return *command;

  size_t size = 0;
  for (const View word : words) size += word.size();
  if (size > writable_) reject("ERR not enough memory: the script's writes pass the memory limit");
  writable_ -= size;
  has_written_ = true;
  return *command;
}

bool Bridge::call(lua_State* lua) {
  Interpreter& interpreter = Interpreter::of(lua);
  if (interpreter.is_aborted()) [[unlikely]]
    raise_here(lua, "aborted");
  // If the stack is to overflow, it must do so before the command. lua_checkstack refuses a frame of 8000 values.
  if (lua_checkstack(lua, LuaReply::stack_needed) == 0) {
    lua_settop(lua, lua_gettop(lua) + LuaReply::stack_needed);
    lua_pop(lua, LuaReply::stack_needed);
  }

  const Interpreter::Leniency leniency{interpreter};
  reply_.begin(interpreter, lua, protocol());
  const bool had_written = has_written_;
  try {
    const Words words = read_words(lua);
    engine_.run_nested(Origin::script, session_, reply_, admit(words), words);
  } catch (const access::Denied& error) {
    has_written_ = had_written;  // Or a user who may only read could make a script that cannot be killed.
    reply_.error(error.what());
  } catch (const CommandError& error) {
    reply_.error(error.what());
  } catch (const std::exception&) {
    interpreter.abort(std::current_exception());
    lua_pushnil(lua);
    return true;
  }
  if (reply_.outcome() == LuaReply::Outcome::too_large) [[unlikely]] {
    lua_settop(lua, 0);
    push_tagged(lua, "err", "ERR not enough memory: the command has run, but its reply passed the memory limit");
  }
  return reply_.outcome() == LuaReply::Outcome::value;
}

void Bridge::count_error(lua_State* lua) {
  const int error = lua_gettop(lua);
  lua_getfield(lua, error, "err");
  // The engine counts an error as it sends one, and this copy is not needed.
  engine_.send_error(reply_, view_at(lua, -1));
  lua_settop(lua, error);
}

}  // namespace millrace::scripting
