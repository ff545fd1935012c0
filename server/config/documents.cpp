#include "server/config/documents.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <toml++/toml.h>

#include <sstream>

#include "broker/base/text.h"
#include "server/config/declaration.h"
#include "server/config/messages.h"
#include "server/config/sources.h"

namespace millrace::server {
namespace {

constexpr size_t page_width = 100;

constexpr View reference_introduction = R"(# Settings

This page is written by `./dev docs` from the declarations in `server/config/settings.cpp`.

Each setting is a flag, an environment variable, and a key in the TOML file that `--config FILE` or `MILLRACE_CONFIG`
names. Flags win over variables, and variables over the file. If a flag is repeated the last one wins, except that the
addresses of `--bind` add up. `millrace config` prints the settings that result.

```sh
MILLRACE_TCP_KEEPALIVE=30 millrace --config millrace.toml --port 6380
```

```toml
bind = ["127.0.0.1", "::1"]
dir = "/var/lib/millrace"
appendfsync = "everysec"
pubsub-output-limit = "64mb"
```

In sizes, `k`, `m` and `g` are powers of 1000, and `kb`, `mb` and `gb` are powers of 1024. Units and keywords may be in
any letter case. `CONFIG GET` shows every setting but the passwords. Other users of a machine can read a program's
flags, so a password is safer in a file: see [Operations](operations.md#secrets).

`CONFIG SET` changes the settings that are marked live, until the server stops. It accepts the others only with the
value that they have, and can only raise the limits of history, so no client can make the data less durable. Those that
have no effect tune encodings and background work that Millrace does not have; they are accepted so that what is
written for Redis runs unchanged.
)";

constexpr View help_introduction = R"(Millrace, a message broker that speaks the Redis protocol.

Usage: millrace [--config FILE] [--SETTING VALUE]...    Run the broker
       millrace SUBCOMMAND [--help]

Options:
  --config FILE            Read settings from a TOML file
  --port PORT              The plain TCP port, or off. Default: 6379
  --bind ADDRESS...        Where to listen; beyond loopback, it needs a password. Default: 127.0.0.1
  --dir DIR                The data folder. Default: ./millrace-data
  --requirepass-file FILE  Read the password that clients must give
  --maxmemory SIZE         The memory past which data moves to disk. Default: half of what there is
  -h, --help               Print this
  --help-all               Explain every setting
  -v, --version            Print the version
)";

bool reads_back(const std::string& written, const std::string& text) {
  try {
    return toml::parse("x = " + written)["x"] == text;
  } catch (const toml::parse_error&) {
    return false;
  }
}

std::string toml_string(View name, const std::string& text) {
  std::ostringstream written;
  written << toml::toml_formatter{toml::value{text}, toml::format_flags::allow_unicode_strings};
  if (!reads_back(written.str(), text)) throw ConfigError{fmt::format("{} is not UTF-8, so TOML cannot hold it", name)};
  return written.str();
}

std::string toml_value(const Declaration& setting, const std::string& text) {
  if (setting.form == Form::boolean) return text == "yes" ? "true" : "false";
  if (setting.form == Form::number && parse_integer(text)) return text;
  if (setting.form != Form::list) return toml_string(setting.name, text);
  std::vector<std::string> words = absl::StrSplit(text, ' ', absl::SkipEmpty());
  for (std::string& word : words) word = toml_string(setting.name, word);
  return fmt::format("[{}]", fmt::join(words, ", "));
}

// Empty for a setting that is left out.
std::string toml_entry(const Declaration& setting, const Settings& settings, Defaults defaults) {
  if (setting.form == Form::secret) return {};
  std::string text = setting.spell(settings);
  std::string comment{setting.help};
  const auto secret = std::ranges::find(declarations(), &setting, file_for);
  if (secret != declarations().end() && text.empty() && secret->is_hidden(settings)) {
    text = suggested_secret_file(secret->name);
    comment += fmt::format(" {} is set, and is not shown: write it in this file, or give it as {}.", secret->name,
                           variable_for(secret->name));
  }
  if (text != setting.default_value) {
    if (!setting.default_value.empty()) comment += fmt::format(" Default: {}.", setting.default_value);
  } else if (defaults == Defaults::left_out || setting.group == compatibility_group) {
    return {};
  }
  return fmt::format("\n{}{} = {}\n", toml_comment(comment), setting.name, toml_value(setting, text));
}

// Joins the parts that `describe` gives, with a heading before the first of each group.
std::string by_group(const std::function<std::string(View)>& heading,
                     const std::function<std::string(const Declaration&)>& describe) {
  std::string text;
  View group;
  for (const Declaration& setting : declarations()) {
    const std::string part = describe(setting);
    if (part.empty()) continue;
    if (std::exchange(group, setting.group) != setting.group) text += heading(group);
    text += part;
  }
  return text;
}

}  // namespace

std::string settings_reference() {
  const auto heading = [](View group) {
    return fmt::format("\n## {}\n\n| Setting | Default | Live | Meaning | Allowed |\n|---|---|---|---|---|\n", group);
  };
  return std::string{reference_introduction} + by_group(heading, [](const Declaration& setting) {
           const std::string value = setting.default_value.empty() ? "none" : "`" + setting.default_value + "`";
           const std::string alias = setting.alias.empty() ? "" : fmt::format(" or `{}`", setting.alias);
           return fmt::format("| `{}`{} | {} | {} | {} | {} |\n", setting.name, alias, value,
                              Keyword{"no", "yes", "upward"}.print(setting.change), setting.help, setting.allowed);
         });
}

std::string short_help(const std::vector<std::pair<std::string, std::string>>& subcommands) {
  constexpr View indent = "             ";
  std::string help{help_introduction};
  help += "\nSubcommands:\n";
  for (const auto& [name, summary] : subcommands) help += fmt::format("  {:<11}{}\n", name, summary);
  help += "\nEvery setting is a flag, a key of the file, and a variable such as MILLRACE_TLS_PORT:\n";
  std::vector<std::pair<View, std::string>> groups;
  for (const Declaration& setting : declarations()) {
    if (setting.group == compatibility_group) continue;
    if (groups.empty() || groups.back().first != setting.group) groups.emplace_back(setting.group, "");
    groups.back().second += fmt::format("{}{}", groups.back().second.empty() ? "" : ", ", setting.name);
  }
  for (const auto& [group, names] : groups) {
    help += fmt::format("  {:<11}{}", group, wrap(names, indent, page_width).substr(indent.size()));
  }
  return help;
}

std::string settings_as_toml(const Settings& settings, Defaults defaults) {
  const std::string body =
      by_group([](View group) { return fmt::format("\n### {}\n", group); },
               [&](const Declaration& setting) { return toml_entry(setting, settings, defaults); });
  return "# Settings for Millrace " MILLRACE_VERSION ". `millrace --help-all` explains them all.\n" + body;
}

std::string suggested_secret_file(View secret) { return fmt::format("/etc/millrace/{}", secret); }

std::string toml_comment(View text) { return wrap(printable(text), "# ", page_width); }

}  // namespace millrace::server
