#include "broker/scripting/functions.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <spdlog/spdlog.h>

#include <set>

namespace millrace::scripting {
namespace {

using namespace std::chrono_literals;

constexpr auto load_time_limit = 500ms;
constexpr View bad_name =
    "ERR Library names can only contain letters, numbers, or underscores(_) and must be at least one character long";

/// Its key is the library's name.
struct StoredLibrary {
  static constexpr uint8_t type_id = 8;
  static constexpr View type_name = "library";
  static constexpr EventClass event_class = EventClass::module;

  Bytes source;

  static bool vanishes() { return false; }
  void save(Writer& writer) const { writer(View{source}); }
  void load(Reader& reader) { source = reader.take<View>(); }
};

struct StoreLibrary {
  static constexpr uint8_t id = 130;
  View source;

  void apply(StoredLibrary& library) const { library.source = source; }
  void serialize(auto& archive) { archive(source); }
};

Bytes lower_case(View name) { return absl::AsciiStrToLower({name.data(), name.size()}); }

bool is_valid_name(View name) {
  return !name.empty() &&
         std::ranges::all_of(name, [](char letter) { return absl::ascii_isalnum(letter) || letter == '_'; });
}

[[noreturn]] void refuse_registration(View reason) {
  refuse(fmt::format("ERR Error registering functions: {}", reason));
}

// Pops a list of flags.
ScriptFlags pop_flags(lua_State* lua) {
  ScriptFlags flags;
  int index = 1;
  for (lua_rawgeti(lua, -1, index); !lua_isnil(lua, -1); lua_rawgeti(lua, -1, ++index)) {
    if (lua_type(lua, -1) != LUA_TSTRING || !flags.add(view_at(lua, -1))) refuse_registration("ERR unknown flag given");
    lua_pop(lua, 1);
  }
  lua_pop(lua, 2);
  return flags;
}

// Pops a {name, callback, description, flags}.
Function pop_function(lua_State* lua) {
  const int entry = lua_gettop(lua);
  for (const int field : {1, 3, 2, 4}) lua_rawgeti(lua, entry, field);
  const ScriptFlags flags = pop_flags(lua);
  Function function{{Bytes{view_at(lua, entry + 1)}, Anchor{lua}, flags}, std::nullopt};
  if (!lua_isnil(lua, -1)) function.description = view_at(lua, -1);
  lua_settop(lua, entry - 1);
  return function;
}

}  // namespace

View library_name(View source) {
  if (!source.starts_with("#!")) refuse("ERR Missing library metadata");
  const std::vector<View> words = shebang_words(source, "ERR Invalid library metadata");
  std::optional<View> name;
  for (const View word : Words{words}.subspan(1)) {
    constexpr View prefix = "NAME=";
    if (!is_keyword(word.substr(0, prefix.size()), prefix)) {
      refuse(fmt::format("ERR Invalid metadata value given: {}", word));
    }
    if (name) refuse("ERR Invalid metadata value, name argument was given multiple times");
    name = word.substr(prefix.size());
  }
  if (!name) refuse("ERR Library name was not given");
  if (!is_valid_name(*name)) refuse(bad_name);
  if (!is_keyword(words[0], "#!LUA")) refuse(fmt::format("ERR Engine '{}' not found", words[0].substr(2)));
  return *name;
}

Functions::Functions(Registry& registry, Keyspace& keyspace, Runner& runner) : keyspace_{keyspace}, runner_{runner} {
  registry.add_type<StoredLibrary, StoreLibrary>();
}

void Functions::start() {
  by_name_.clear();
  libraries_.clear();
  const auto recover = [&](const Value& value) {
    if (&value.type() != &type_of<StoredLibrary>) return;
    const Bytes& source = content_of<StoredLibrary>(value).source;
    try {
      // It loaded in time once, and a slow start must not lose it.
      install(Bytes{value.key()}, compile(source, 0ms));
    } catch (const CommandError& error) {
      spdlog::error("The library {} is kept, but has no functions: {}", value.key(), error.what());
      install(Bytes{value.key()}, {source, {}});
    }
  };
  uint64_t cursor = 0;
  do cursor = keyspace_.scan(hidden_database, cursor, recover);
  while (cursor != 0);
}

Library Functions::compile(View source, std::chrono::milliseconds patience) {
  if (!interpreter_) interpreter_ = runner_.make_interpreter();
  lua_State* lua = interpreter_->lua();
  const Anchor chunk = interpreter_->compile(source, "@user_function", "ERR Error compiling function: ");
  const absl::Cleanup finish = [&] { interpreter_->clean_up(); };
  lua_getfield(lua, slot::sandbox, "register_functions");
  chunk.push();
  if (const auto failure = interpreter_->call(1, patience, [&] { interpreter_->abort("ERR FUNCTION LOAD timeout"); })) {
    refuse_registration(failure->message);
  }

  Library library{Bytes{source}, {}};
  std::set<Bytes> names;
  const int count = static_cast<int>(lua_objlen(lua, -1));
  if (count == 0) refuse("ERR No functions registered");
  for (int i = 1; i <= count; ++i) {
    lua_rawgeti(lua, -1, i);
    const Bytes& name = library.functions.emplace_back(pop_function(lua)).script.name;
    if (!is_valid_name(name)) refuse_registration(bad_name);
    if (!names.insert(lower_case(name)).second) refuse_registration("ERR Function already exists in the library");
  }
  return library;
}

void Functions::load(Words sources, Policy policy) {
  Libraries added;
  for (const View source : sources) {
    const View name = library_name(source);
    if (added.contains(name) || (policy == Policy::append && libraries_.contains(name))) {
      refuse(fmt::format("ERR Library '{}' already exists", name));
    }
    added.emplace(name, compile(source, load_time_limit));
  }
  check_names_are_free(added, policy);

  while (policy == Policy::flush && !libraries_.empty()) remove(Bytes{libraries_.begin()->first});
  for (const auto& [name, library] : added) remove(name);
  for (auto& [name, library] : added) {
    Write<StoredLibrary>{keyspace_, hidden_database, name}.emit_quietly(StoreLibrary{library.source});
    install(name, std::move(library));
  }
}

void Functions::check_names_are_free(const Libraries& added, Policy policy) const {
  std::set<Bytes> names;
  for (const auto& [library_name, library] : added) {
    for (const Function& function : library.functions) {
      const Bytes name = lower_case(function.script.name);
      const auto holder = by_name_.find(name);
      const bool is_held =
          holder != by_name_.end() && policy != Policy::flush && !added.contains(holder->second.library);
      if (is_held || !names.insert(name).second)
        refuse(fmt::format("ERR Function {} already exists", function.script.name));
    }
  }
}

void Functions::install(const Bytes& name, Library library) {
  const auto& [kept_name, kept] = *libraries_.emplace(name, std::move(library)).first;
  for (const Function& function : kept.functions) {
    by_name_[lower_case(function.script.name)] = {kept_name, &function.script};
  }
}

bool Functions::remove(View name) {
  const auto found = libraries_.find(name);
  if (found == libraries_.end()) return false;
  WriteAny{keyspace_, hidden_database, name}.emit_quietly(DropKey{});
  for (const Function& function : found->second.functions) by_name_.erase(lower_case(function.script.name));
  libraries_.erase(found);
  return true;
}

void Functions::flush() {
  load({}, Policy::flush);
  interpreter_.reset();
}

void Functions::run(View name, const Inputs& inputs, Call& call) {
  const auto found = by_name_.find(lower_case(name));
  if (found == by_name_.end()) refuse("ERR Function not found");
  runner_.run(ScriptKind::function, *interpreter_, *found->second.script, inputs, call);
}

}  // namespace millrace::scripting
