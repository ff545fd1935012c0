#include "server/config/redis_conversion.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "broker/base/text.h"
#include "server/config/declaration.h"
#include "server/config/documents.h"
#include "server/config/dropped_directives.h"
#include "server/config/messages.h"
#include "server/config/redis_conf.h"

namespace millrace::server {
namespace {

constexpr View packaged_dir = "/var/lib/millrace";
constexpr View suggested_acl_file = "/etc/millrace/users.acl";

// These have settings of the same names, but what they name in Redis's file is of no use here.
bool is_for_redis_alone(View name) { return name == "logfile" || name == "replicaof" || name.starts_with("master"); }

/// Each step takes the directives that it deals with. Those that are left carry over by name, or are dropped.
class Converter {
 public:
  explicit Converter(const std::vector<Directive>& directives) {
    for (const Directive& directive : directives) {
      const Declaration* setting = find_declaration(directive.name);
      const bool has_effect = setting != nullptr && setting->group != compatibility_group;
      left_[has_effect ? std::string{setting->name} : directive.name].push_back(directive);
    }
  }

  Conversion convert() {
    convert_durability();
    convert_dir();
    convert_users();
    convert_renamed_commands();
    convert_ports();
    convert_addresses();
    convert_output_limits();
    convert_the_rest();
    review();

    Conversion conversion{.notes = std::move(warnings_)};
    conversion.notes.insert(conversion.notes.end(), changes_.begin(), changes_.end());
    for (const auto& [reason, names] : dropped_) {
      conversion.notes.push_back(fmt::format("Dropped {}: {}.", fmt::join(names, ", "), reason));
    }
    for (const std::string& note : conversion.notes) conversion.toml += toml_comment(note) + "#\n";
    conversion.toml += settings_as_toml(settings_, Defaults::left_out);
    return conversion;
  }

 private:
  std::vector<Directive> take_all(View name) {
    const auto taken = left_.extract(std::string{name});
    return taken ? std::move(taken.mapped()) : std::vector<Directive>{};
  }

  // Of a directive that is repeated, the last holds.
  std::optional<std::string> take(View name) {
    const auto taken = take_all(name);
    if (taken.empty()) return std::nullopt;
    return fmt::to_string(fmt::join(taken.back().arguments, " "));
  }

  void warn(View text) { warnings_.push_back(fmt::format("ATTENTION: {}.", text)); }
  void note_change(View text) { changes_.push_back(fmt::format("Changed: {}.", text)); }

  void set(View name, View value) {
    try {
      set_setting(settings_, name, value);
    } catch (const ConfigError& error) {
      // Going on would give a server with no password.
      if (declaration_of(name).form == Form::secret) throw;
      warn(fmt::format("{}, so it was dropped", error.what()));
    }
  }

  void drop(const std::string& name) {
    const Omission& omission = omission_of(name);
    if (omission.needs_attention) {
      warn(fmt::format("{} was dropped: {}", name, omission.reason));
    } else {
      dropped_[omission.reason].push_back(name);
    }
  }

  // Redis's stock file turns its log off, which says nothing about what a broker's users want.
  void convert_durability() {
    const auto sync = take("appendfsync");
    if (!is_keyword(take("appendonly").value_or("no"), "YES")) {
      note_change(
          "Redis kept no append-only log. Millrace keeps its default, and syncs every write before it replies; "
          "appendfsync and appendonly can weaken that");
      return;
    }
    if (sync) set("appendfsync", *sync);
    if (settings_.appendfsync == AppendFsync::always) return;
    warn(
        "appendfsync is as in Redis, so a power cut can lose acknowledged messages. Remove it for Millrace's default, "
        "which loses none");
  }

  void convert_dir() {
    const std::filesystem::path dir = take("dir").value_or(".");
    if (dir.is_absolute()) set("dir", packaged_dir);
    note_change(fmt::format("Millrace needs a data folder of its own, {}. `millrace import` brings in Redis's from {}",
                            settings_.dir, quote(dir.native())));
  }

  void convert_users() {
    has_users_ = left_.contains("aclfile") || left_.contains("user");
    if (const auto file = take("aclfile")) set("aclfile", *file);
    // The lines hold passwords, so they are not copied. The server does not start until the file is there.
    if (take_all("user").empty()) return;
    set("aclfile", suggested_acl_file);
    warn(fmt::format("copy the `user` lines, as they are, to {}", suggested_acl_file));
  }

  // The new names are secrets of a kind.
  void convert_renamed_commands() {
    std::vector<std::string> rules;
    for (const Directive& renaming : take_all("rename-command")) {
      rules.push_back("-" + absl::AsciiStrToLower(renaming.arguments.front()));
    }
    if (rules.empty()) return;
    warn(
        fmt::format("rename-command was dropped, so these commands are open under their own names. To forbid them, "
                    "end each user's line in aclfile with: {}",
                    fmt::join(rules, " ")));
  }

  void convert_ports() {
    for (const View name : {"port", "tls-port"}) {
      if (const auto port = take(name)) set(name, Count{}.parse(*port) == 0 ? "off" : *port);
    }
    if (const auto mode = take("unixsocketperm"); mode && *mode != "0") set("unixsocketperm", *mode);
    if (const auto protocols = take("tls-protocols"); protocols && !protocols->empty()) {
      std::string kept;
      for (const View version : {"tlsv1.2", "tlsv1.3"}) {
        if (absl::AsciiStrToLower(*protocols).find(version) != std::string::npos) (kept += version) += ' ';
      }
      if (!kept.empty()) set("tls-protocols", kept);
      if (!TlsProtocols::parse(*protocols)) note_change("versions of TLS before 1.2 are not offered");
    }
  }

  void convert_addresses() {
    if (const auto password = take("requirepass")) set("requirepass", *password);
    const bool is_protected = !is_keyword(take("protected-mode").value_or("yes"), "NO");
    const auto addresses = take("bind");
    set("bind", addresses.value_or("* -::*"));
    if (std::ranges::all_of(settings_.bind, is_loopback)) {
      if (!is_protected) note_change("protected-mode is always on");
    } else if (settings_.requirepass.empty() && !has_users_) {
      set("bind", "127.0.0.1 -::1");
      if (addresses || !is_protected) {
        warn(
            "there is no password, so Millrace listens on loopback only. For other machines, set requirepass-file "
            "and bind");
      }
    } else if (!addresses) {
      note_change("with no bind, Redis listened on every address, so bind now says that");
    }
  }

  void convert_output_limits() {
    constexpr View name = "client-output-buffer-limit";
    constexpr size_t words_per_class = 4;
    const auto limits = take_all(name);
    for (const Directive& limit : limits) {
      const auto& words = limit.arguments;
      for (size_t i = 0; i + words_per_class <= words.size(); i += words_per_class) {
        if (is_keyword(words[i], "PUBSUB")) set("pubsub-output-limit", words[i + 1]);
      }
    }
    if (!limits.empty()) drop(std::string{name});
  }

  void convert_the_rest() {
    while (!left_.empty()) {
      const std::string name = left_.begin()->first;
      const std::string value = *take(name);
      const Declaration* setting = find_declaration(name);
      const bool is_off = value == "0" || is_keyword(value, "NO") || is_keyword(value, "NO ONE");
      if (name == "databases" || (setting && setting->group != compatibility_group && !is_for_redis_alone(name))) {
        set(name, value);
      } else if (omission_of(name).needs_attention && (is_off || (setting && value == setting->default_value))) {
        dropped_["it changed nothing"].push_back(name);
      } else {
        drop(name);
      }
    }
  }

  void review() {
    for (const Declaration& setting : declarations()) {
      if (!setting.is_hidden(settings_)) continue;
      warn(fmt::format("{} is not copied. Write it in {}", setting.name, suggested_secret_file(setting.name)));
    }
    if (!settings_.unixsocket.empty()) {
      note_change("unixsocket is as in Redis, but the packaged service can make one only in /run/millrace");
    }
    if (settings_.maxmemory != Settings::automatic && settings_.maxmemory != 0) {
      note_change("past maxmemory, data moves to disk, and no policy evicts a list, stream or sorted set");
    }
    try {
      check_settings(settings_);
    } catch (const ConfigError& error) {
      warn(fmt::format("the server will not start until this is put right: {}", error.what()));
    }
  }

  std::map<std::string, std::vector<Directive>> left_;  // By name, which for an alias is the usual one.
  Settings settings_;
  bool has_users_ = false;
  std::vector<std::string> warnings_;
  std::vector<std::string> changes_;
  std::map<View, std::vector<std::string>> dropped_;  // By reason.
};

}  // namespace

Conversion convert_redis_conf(const std::string& path) { return Converter{read_redis_conf(path)}.convert(); }

}  // namespace millrace::server
