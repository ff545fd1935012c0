#include "broker/access/categories.h"
#include "broker/base/glob.h"
#include "broker/engine/engine.h"
#include "server/admin/commands.h"
#include "server/admin/syntax.h"

namespace millrace::server {
namespace {

using Commands = std::vector<const Command*>;

struct Labels : std::vector<Bytes> {
  void add_if(bool condition, View label) {
    if (condition) emplace_back(label);
  }
  void send(Reply& reply) const {
    reply.set(size());
    for (const Bytes& label : *this) reply.status(label);
  }
};

Labels flags_of(const Command& command) {
  Labels flags;
  flags.add_if(command.has(Flags::write), "write");
  flags.add_if(command.has(Flags::readonly), "readonly");
  flags.add_if(command.has(Flags::grows), "denyoom");
  flags.add_if(command.has(Flags::admin), "admin");
  flags.add_if(command.group == "pubsub", "pubsub");
  flags.add_if(command.has(Flags::no_script), "noscript");
  flags.add_if(command.has(Flags::blocking), "blocking");
  flags.add_if(command.has(Flags::fast), "fast");
  flags.add_if(command.has(Flags::before_auth), "no_auth");
  flags.add_if(command.has(Flags::while_busy), "allow_busy");
  flags.add_if(command.has(Flags::movable_keys), "movablekeys");
  return flags;
}

Labels categories_of(const Command& command) {
  Labels categories;
  for (const View name : access::categories_of(command)) categories.push_back("@" + Bytes{name});
  return categories;
}

// What stands in a key's place may only serve to route the command, as a shard channel does.
bool has_keys(const Command& command) {
  const bool uses_data = command.has(Flags::write) || command.has(Flags::readonly);
  return command.has(Flags::movable_keys) || (command.keys.first > 0 && uses_data);
}

/// Where the keys are. For those with no fixed place it says "unknown", which sends a client to COMMAND GETKEYS.
struct KeySpecs {
  const Command& command;

  void send(Reply& reply) const {
    const auto [first, last, step] = command.keys;
    const bool movable = command.has(Flags::movable_keys);
    reply.set((first > 0 ? 1 : 0) + (movable ? 1 : 0));
    if (first > 0) {
      open_spec(reply);
      send_search(reply, "begin_search", "index", "index", first);
      send_search(reply, "find_keys", "range", "lastkey", last < 0 ? last : last - first, "keystep", step, "limit", 0);
    }
    if (movable) {
      open_spec(reply);
      send_search(reply, "begin_search", "unknown");
      send_search(reply, "find_keys", "unknown");
    }
  }

  void open_spec(Reply& reply) const {
    reply.map(3);
    reply.bulk("flags");
    // A Q command is routed by its first argument, and may name further keys anywhere.
    const bool is_incomplete =
        command.id.starts_with('q') && (command.has(Flags::movable_keys) || command.keys.last > command.keys.first);
    reply.set(is_incomplete ? 2 : 1);
    const View use = command.has(Flags::write) ? "RW" : "RO";
    reply.status(has_keys(command) ? use : "not_key");
    if (is_incomplete) reply.status("incomplete");
  }

  static void send_search(Reply& reply, View name, View type, const auto&... fields) {
    reply.bulk(name);
    reply.map(2);
    for (const View word : {View{"type"}, type, View{"spec"}}) reply.bulk(word);
    reply.fields(fields...);
  }
};

void send_info(Reply& reply, const Commands& commands) {
  reply.array(commands.size());
  for (const Command* command : commands) {
    if (command == nullptr) {
      reply.null();
      continue;
    }
    reply.array(10);
    reply.bulk(command->id);
    // One that runs on its own, as COMMAND does, takes more words too if it has subcommands.
    reply.integer(command->subcommands.empty() ? command->arity : -std::abs(command->arity));
    reply.send(flags_of(*command));
    for (const int position : {command->keys.first, command->keys.last, command->keys.step}) reply.integer(position);
    reply.send(categories_of(*command));
    reply.set(0);  // Tips for cluster clients.
    reply.send(KeySpecs{*command});
    command->subcommands.empty() ? reply.set(0) : send_info(reply, command->subcommands);
  }
}

void send_docs(Reply& reply, const Commands& commands) {
  reply.map(commands.size());
  for (const Command* command : commands) {
    const bool has_subcommands = !command->subcommands.empty();
    const bool has_arguments = !has_subcommands && !command->declaration.args.empty();
    reply.bulk(command->id);
    reply.map(has_subcommands || has_arguments ? 3 : 2);
    for (const View word : {View{"summary"}, command->declaration.summary, View{"group"}, command->group}) {
      reply.bulk(word);
    }
    if (has_subcommands) {
      reply.bulk("subcommands");
      send_docs(reply, command->subcommands);
    } else if (has_arguments) {
      reply.bulk("arguments");
      reply.send(Syntax::parse(command->declaration.args));
    }
  }
}

// The named ones, with null for a name that is unknown, or else all but the subcommands.
Commands select(const Engine& engine, std::optional<Words> names = {}) {
  Commands selected;
  if (names) {
    for (const View name : *names) selected.push_back(engine.registry().find(name));
    return selected;
  }
  for (const Command& command : engine.registry().commands()) {
    if (command.parent == nullptr) selected.push_back(&command);
  }
  return selected;
}

enum class FilterBy : uint8_t { module, category, pattern };
constexpr std::array<View, 3> keywords(FilterBy /*unused*/) { return {"MODULE", "ACLCAT", "PATTERN"}; }

struct Filter {
  static constexpr Shape shape = options_shape;
  FilterBy by = FilterBy::pattern;
  Bytes wanted = "*";

  static Filter parse(Arguments& arguments) {
    if (!arguments.accept("FILTERBY")) return {};
    return {arguments.take<FilterBy>(), lower_case(arguments.take())};
  }

  bool passes(const Command& command) const {
    if (by == FilterBy::category) return access::is_in_category(command, wanted);
    return by == FilterBy::pattern && glob_matches(wanted, command.id);
  }
};

void command_all(Engine& engine, Reply& reply) { send_info(reply, select(engine)); }

size_t command_count(Engine& engine) { return select(engine).size(); }

void command_info(Engine& engine, Reply& reply, std::optional<Words> names) { send_info(reply, select(engine, names)); }

void command_docs(Engine& engine, Reply& reply, std::optional<Words> names) {
  Commands commands = select(engine, names);
  std::erase(commands, nullptr);
  send_docs(reply, commands);
}

std::vector<View> command_list(Engine& engine, const Filter& filter) {
  std::vector<View> ids;
  for (const Command& command : engine.registry().commands()) {
    if (filter.passes(command)) ids.emplace_back(command.id);
  }
  return ids;
}

std::vector<View> command_getkeys(Engine& engine, Words request) {
  const Command* command = engine.registry().find(request[0]);
  if (command != nullptr && command->parent != nullptr) command = nullptr;
  if (command != nullptr && !command->subcommands.empty() && request.size() > 1) {
    command = engine.registry().find(command->id + '|' + Bytes{request[1]});
  }
  if (command == nullptr) refuse("ERR Invalid command specified");
  if (!has_keys(*command)) refuse("ERR The command has no key arguments");
  if (!command->accepts(request.size())) refuse("ERR Invalid number of arguments specified for command");

  std::vector<View> names;
  try {
    for (const KeyUse& key : engine.inspect(0, request)) names.push_back(key.name);
  } catch (const CommandError&) {
    refuse("ERR Invalid arguments specified for command");
  }
  return names;
}

}  // namespace

void declare_introspection(const Registry::Group& group) {
  constexpr View names = "[name [name ...]]";
  group.add<command_all>({"COMMAND", "", "Describes every command, as COMMAND INFO does."});
  group.add<command_count>({"COMMAND COUNT", "", "Counts the commands."});
  group.add<command_info>({"COMMAND INFO", names, "Gives the arity, flags and key positions of commands."});
  group.add<command_docs>({"COMMAND DOCS", names, "Gives the summary and syntax of commands."});
  group.add<command_list>(
      {"COMMAND LIST", "[FILTERBY MODULE|ACLCAT|PATTERN value]", "Gives the names of commands and subcommands."});
  group.add<command_getkeys>({"COMMAND GETKEYS",
                              "command [arg [arg ...]]",
                              "Gives the keys in a request, without running it.",
                              Flags::none,
                              {},
                              [](Words /*words*/, size_t index) { return index > 2; }});
}

}  // namespace millrace::server
