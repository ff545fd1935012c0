#include "broker/scripting/runner.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include "broker/scripting/result.h"
#include "broker/shortage/rationing.h"

namespace millrace::scripting {
namespace {

constexpr std::chrono::seconds time_to_finish{5};

void check_size(Words words, size_t limit) {
  size_t size = 0;
  for (const View word : words) size += sizeof(const char*) + sizeof(size_t) + word.size();
  if (size > limit) refuse("ERR not enough memory: the script's arguments pass the memory limit");
}

void push_list(lua_State* lua, Words words) {
  lua_createtable(lua, static_cast<int>(words.size()), 0);
  int index = 0;
  for (const View word : words) {
    push(lua, word);
    lua_rawseti(lua, -2, ++index);
  }
}

// A function takes its inputs as arguments, and a script finds them in globals. Returns the number of arguments.
int pass(lua_State* lua, const Inputs& inputs, ScriptKind kind) {
  for (const auto& [name, words] : {std::pair{slot::keys, inputs.keys}, std::pair{slot::argv, inputs.arguments}}) {
    if (kind == ScriptKind::eval) lua_pushvalue(lua, name);
    push_list(lua, words);
    if (kind == ScriptKind::eval) lua_rawset(lua, slot::globals);
  }
  return kind == ScriptKind::eval ? 0 : 2;
}

}  // namespace

View busy_error(ScriptKind kind) {
  return kind == ScriptKind::eval
             ? "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE."
             : "BUSY Redis is busy running a script. You can only call FUNCTION KILL or SHUTDOWN NOSAVE.";
}

std::unique_ptr<Interpreter> Runner::make_interpreter() {
  return std::make_unique<Interpreter>(limits_,
                                       [&](lua_State* lua) { push_redis_api(lua, bridge_, engine_.random()()); });
}

void Runner::run(ScriptKind kind, Interpreter& interpreter, const Script& script, const Inputs& inputs, Call& call) {
  const bool asked_read_only = call.command.has(Flags::readonly);
  const bool declared_read_only = script.flags && script.flags->no_writes();
  if (asked_read_only && script.flags && !declared_read_only) {
    refuse("ERR Can not execute a script with write flag using *_ro command.");
  }
  if (script.flags && script.flags->no_cluster() && engine_.is_in_cluster()) {
    refuse("ERR Can not run script on cluster, 'no-cluster' flag is set.");
  }
  check_size(call.words, limits_.memory);

  bridge_.begin(call, asked_read_only || declared_read_only, limits_.memory);
  engine_.rationing().begin_script(call.origin == Origin::transaction || (script.flags && script.flags->allows_oom()));
  running_.emplace(Running{kind, interpreter, script, call, engine_.clock().monotonic()});
  const absl::Cleanup finish = [&] {
    running_.reset();
    interpreter.clean_up();
  };
  script.code.push();
  const int arguments = pass(interpreter.lua(), inputs, kind);
  if (const auto failure = interpreter.call(arguments, limits_.time(), on_overdue_)) {
    refuse(fmt::format("{} script: {}, on @user_{}:{}.", failure->message.c_str(), script.name,
                       kind == ScriptKind::eval ? "script" : "function",
                       failure->line ? std::to_string(*failure->line) : "?"));
  }
  send_result(interpreter, call, bridge_.protocol());
}

void Runner::serve_others() {
  if (!running_ || engine_.serve_while_busy(busy_error(running_->kind))) return;
  if (bridge_.has_written()) {
    const Instant now = engine_.clock().monotonic();
    if (!running_->stop_by) running_->stop_by = now + time_to_finish;
    if (now < *running_->stop_by) return;
    // Its writes cannot be undone, and half of them must not be committed. But with no log, all else would go too.
    if (limits_.is_logged) throw std::runtime_error{"a script was still running, so its writes are discarded"};
  }
  running_->interpreter.abort("ERR Script killed, for the server is shutting down");
}

void Runner::kill(ScriptKind kind) {
  if (!running_) refuse("NOTBUSY No scripts in execution right now.");
  if (bridge_.has_written()) {
    refuse(
        "UNKILLABLE Sorry the script already executed write commands against the dataset. You can either wait the "
        "script termination or kill the server in a hard way using the SHUTDOWN NOSAVE command.");
  }
  if (kind != running_->kind) refuse(busy_error(running_->kind));
  running_->interpreter.abort("ERR Script killed by user with SCRIPT KILL...");
}

}  // namespace millrace::scripting
