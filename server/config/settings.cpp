#include "server/config/settings.h"

#include <fmt/core.h>

#include "server/config/declaration.h"
#include "server/config/messages.h"
#include "server/config/values.h"

namespace millrace::server {
namespace {

template <class Kind, class Value>
std::string spell(const Kind& kind, const Value& value) {
  if constexpr (requires { kind.spell(value); }) {
    return kind.spell(value);
  } else {
    return kind.print(value);
  }
}

template <class Kind>
std::string complain(const Kind& kind, View text) {
  if constexpr (requires { kind.complain(text); }) {
    return kind.complain(text);
  } else {
    return "argument must be " + kind.allowed();
  }
}

/// Joins a name to an alias.
struct Names {
  Names(const char* usual, View other = {}) : name{usual}, alias{other} {}

  View name;
  View alias;
};

template <class Kind>
Declaration describe(Names names, Change change, const Kind& kind, View help) {
  return {.name = names.name,
          .alias = names.alias,
          .change = change,
          .help = help,
          .form = Kind::form,
          .allowed = kind.allowed(),
          .complain = [=](View text) { return complain(kind, text); }};
}

template <class Value, class Kind>
Declaration declare(Names names, Change change, Value Settings::* member, const Kind& kind, View help) {
  Declaration setting = describe(names, change, kind, help);
  const Settings defaults;
  setting.default_value = spell(kind, defaults.*member);
  setting.parse = [=](Settings& settings, View text) {
    const auto value = kind.parse(text);
    if (value) settings.*member = static_cast<Value>(*value);
    return value.has_value();
  };
  setting.print = [=](const Settings& settings) { return kind.print(settings.*member); };
  return setting;
}

/// A setting of Redis that nothing here reads. Clients and their tests set it, and expect to get the value back.
template <class Kind>
Declaration remember(Names names, const Kind& kind, View initial, View help = "Has no effect.") {
  Declaration setting = describe(names, Change::live, kind, help);
  const std::string name{names.name};
  setting.default_value = initial;
  setting.parse = [=](Settings& settings, View text) {
    const auto value = kind.parse(text);
    if (!value) return false;
    settings.remembered[name] = kind.print(*value);
    if (settings.remembered[name] == initial) settings.remembered.erase(name);
    return true;
  };
  setting.print = [=](const Settings& settings) {
    const auto given = settings.remembered.find(name);
    return given == settings.remembered.end() ? std::string{initial} : given->second;
  };
  return setting;
}

/// A setting of Redis whose other values would promise what Millrace does not do.
Declaration fact(Names names, View value, View help) { return remember(names, Only{value}, value, help); }

constexpr View reference_introduction = R"(# Settings

This page is written by `./dev docs` from the declarations in `server/config/settings.cpp`.

Each setting is a flag and a key in the TOML file that `--config FILE` names. Flags win over the file. If a flag is
repeated the last one wins, except that the addresses of `--bind` add up.

```sh
millrace --config millrace.toml --port 6380
```

```toml
bind = ["127.0.0.1", "::1"]
dir = "/var/lib/millrace"
appendfsync = "everysec"
pubsub-output-limit = "64mb"
```

In sizes, `k`, `m` and `g` are powers of 1000, and `kb`, `mb` and `gb` are powers of 1024. Units and keywords may be in
any letter case. `CONFIG GET` shows every setting but the password. Other users of a machine can read a program's
flags, so a password is safer in the file.

`CONFIG SET` changes the settings that are marked live, until the server stops. It accepts the others only with the
value that they have, so no client can make the data less durable. Those that have no effect tune encodings and
background work that Millrace does not have; they are accepted so that what is written for Redis runs unchanged.

| Setting | Default | Live | Meaning | Allowed |
|---|---|---|---|---|
)";

}  // namespace

const std::vector<Declaration>& declarations() {
  using enum Change;
  static const std::vector<Declaration> table{
      declare("port", at_start, &Settings::port, Count{0, 65535}, "The TCP port to listen on; 0 takes any free port."),
      declare("bind", at_start, &Settings::bind, Addresses{},
              "Where to listen. Any address beyond loopback needs requirepass."),
      declare("dir", at_start, &Settings::dir, Path{},
              "The data folder. A relative path starts at the working directory."),
      declare("appendonly", at_start, &Settings::appendonly, YesNo{},
              "Whether to log every change, so that it survives a restart."),
      declare("appendfsync", at_start, &Settings::appendfsync, Keyword{"always", "everysec", "no"},
              "When the log is synced to disk: before each reply, once a second, or when the system chooses."),
      declare("requirepass", live, &Settings::requirepass, Password{},
              "The password that clients must give with AUTH or HELLO."),
      declare(
          "maxmemory", live, &Settings::maxmemory, SizeOrAuto{},
          "The memory past which data moves to disk. `auto` is half of the machine's or container's; 0 is no limit."),
      declare("maxmemory-policy", live, &Settings::maxmemory_policy, eviction_policies(),
              "Which keys are dropped instead of moving to disk. Lists, streams and sorted sets never are."),
      declare("maxclients", at_start, &Settings::maxclients, Count{1},
              "The most clients that may be connected at once."),
      declare("proto-max-bulk-len", live, &Settings::proto_max_bulk_len, Size{{mib, gib}},
              "The longest argument that a command may have."),
      declare("client-query-buffer-limit", live, &Settings::client_query_buffer_limit, Size{{mib, 2 * gib}},
              "The unprocessed input at which a client is dropped."),
      declare("pubsub-output-limit", live, &Settings::pubsub_output_limit, Size{{kib}},
              "The unsent output at which a subscriber is dropped."),
      declare("auto-aof-rewrite-min-size", at_start, &Settings::auto_aof_rewrite_min_size, Size{},
              "The log size below which automatic compaction does not start."),
      declare("history-seconds", at_start, &Settings::history_seconds, Count{0, 1'000'000'000},
              "How far back `millrace restore` can go, as far as history-size allows. 0 keeps no history."),
      declare("history-size", at_start, &Settings::history_size, Size{},
              "The most disk space for history. The state before a flush is kept whatever its size."),
      declare("loglevel", live, &Settings::loglevel, Keyword{"debug", "verbose", "notice", "warning"},
              "The least important messages that the server prints."),
      declare("notify-keyspace-events", live, &Settings::notify_keyspace_events, EventLetters{},
              "Which changes to keys are published, by the same letters as in Redis."),
      declare({"busy-reply-threshold", "lua-time-limit"}, live, &Settings::busy_reply_threshold, Count{},
              "The milliseconds that a script may run before other clients are told BUSY."),

      fact("databases", "16", "The number of databases."),
      fact("save", "", "Snapshots follow the size of the log, and have no schedule."),

      remember({"hash-max-listpack-entries", "hash-max-ziplist-entries"}, Count{}, "512"),
      remember({"hash-max-listpack-value", "hash-max-ziplist-value"}, Size{}, "64"),
      remember({"list-max-listpack-size", "list-max-ziplist-size"}, Integer{}, "-2"),
      remember("list-compress-depth", Count{}, "0"),
      remember("set-max-intset-entries", Count{}, "512"),
      remember("set-max-listpack-entries", Count{}, "128"),
      remember("set-max-listpack-value", Count{}, "64"),
      remember({"zset-max-listpack-entries", "zset-max-ziplist-entries"}, Count{}, "128"),
      remember({"zset-max-listpack-value", "zset-max-ziplist-value"}, Size{}, "64"),
      remember("stream-node-max-bytes", Size{}, "4096"),
      remember("stream-node-max-entries", Count{}, "100"),
      remember("lazyfree-lazy-expire", YesNo{}, "no"),
      remember("lazyfree-lazy-server-del", YesNo{}, "no"),
      remember("lazyfree-lazy-user-del", YesNo{}, "no"),
      remember("lazyfree-lazy-user-flush", YesNo{}, "no"),
      remember("sanitize-dump-payload", Keyword{"no", "yes", "clients"}, "no"),
  };
  return table;
}

const Declaration* find_declaration(View name) {
  for (const Declaration& setting : declarations()) {
    if (name == setting.name || (name == setting.alias && !name.empty())) return &setting;
  }
  return nullptr;
}

const Declaration& declaration_of(View name) {
  if (const Declaration* setting = find_declaration(name)) return *setting;
  std::vector<std::string> names;
  for (const Declaration& setting : declarations()) names.emplace_back(setting.name);
  throw ConfigError{unknown_name("setting", name, names)};
}

void set_setting(Settings& settings, View name, View value) {
  const Declaration& setting = declaration_of(name);
  if (setting.parse(settings, value)) return;
  const std::string given = setting.form == Form::secret ? "" : ", not " + quote(value);
  throw ConfigError{fmt::format("{} must be {}{}", name, setting.allowed, given)};
}

void check_settings(const Settings& settings) {
  if (!settings.requirepass.empty()) return;
  for (const std::string& address : settings.bind) {
    if (is_loopback(address)) continue;
    throw ConfigError{fmt::format(
        "bind {} would let other machines in without a password; set requirepass, or bind to a loopback address",
        address)};
  }
}

std::vector<std::pair<std::string, std::string>> list_settings(const Settings& settings) {
  std::vector<std::pair<std::string, std::string>> list;
  for (const Declaration& setting : declarations()) {
    if (setting.form == Form::secret) continue;
    list.emplace_back(setting.name, setting.print(settings));
    if (!setting.alias.empty()) list.emplace_back(setting.alias, setting.print(settings));
  }
  return list;
}

std::string settings_reference() {
  std::string page{reference_introduction};
  for (const Declaration& setting : declarations()) {
    const std::string value = setting.default_value.empty() ? "none" : fmt::format("`{}`", setting.default_value);
    const std::string alias = setting.alias.empty() ? "" : fmt::format(" or `{}`", setting.alias);
    page += fmt::format("| `{}`{} | {} | {} | {} | {} |\n", setting.name, alias, value,
                        setting.change == Change::live ? "yes" : "no", setting.help, setting.allowed);
  }
  return page;
}

}  // namespace millrace::server
