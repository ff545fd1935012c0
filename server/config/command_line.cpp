#include "server/config/command_line.h"

#include <absl/strings/match.h>
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>

#include "server/config/cluster_options.h"
#include "server/config/config_file.h"
#include "server/config/declaration.h"
#include "server/config/documents.h"
#include "server/config/group_options.h"
#include "server/config/messages.h"
#include "server/config/redis_conversion.h"
#include "server/config/sources.h"
#include "server/config/tool_options.h"

namespace millrace::server {
namespace {

std::string flag_of(const Declaration& setting) { return fmt::format("--{}", setting.name); }

// CLI11 takes whatever follows a flag as its value, so `--requirepass $UNSET --port=7000` would set a password.
std::string refuse_flag_as_value(const std::string& value) {
  return value.starts_with("--") ? "needs a value; one that starts with -- can only be given in a file" : "";
}

void add_setting(CLI::App& app, const Declaration& setting) {
  std::string help = fmt::format("{}\nAllowed: {}.", setting.help, setting.allowed);
  if (!setting.default_value.empty()) help += fmt::format("\nDefault: {}", setting.default_value);
  const std::string alias = setting.alias.empty() ? "" : fmt::format(",--{}", setting.alias);
  CLI::Option* option = app.add_option(flag_of(setting) + alias, CLI::callback_t{}, help);
  option->group(std::string{setting.group})->type_name("VALUE")->take_all()->check(refuse_flag_as_value);
  if (setting.form == Form::list) option->expected(1, -1)->allow_extra_args();
}

void describe_program(CLI::App& app) {
  app.allow_extras();  // They get better messages from refuse_leftover.
  app.get_formatter()->column_width(24);
  app.set_version_flag("-v,--version", "millrace " MILLRACE_VERSION, "Print the version and exit");
  app.set_help_all_flag("--help-all", "Print this with every setting explained, and exit");
  app.add_option("--config", CLI::callback_t{}, "Read settings from a TOML file; flags win over it")
      ->type_name("FILE")
      ->take_all()
      ->check(refuse_flag_as_value);
  for (const Declaration& setting : declarations()) add_setting(app, setting);
  describe_tools(app);
  describe_group_tools(app);
  describe_cluster_tools(app);
  app.add_subcommand("config", "Print the settings in force as TOML, or convert a redis.conf")
      ->fallthrough()
      ->footer("It takes the same flags and environment as the server. Secrets are never printed.")
      ->add_option("file", CLI::callback_t{}, "A redis.conf or valkey.conf to convert, or a .toml file as for --config")
      ->type_name("FILE");
  app.add_subcommand("reference", "Print the reference of commands or of settings, as Markdown")
      ->add_option("page", CLI::callback_t{}, "The page to print")
      ->required()
      ->check(CLI::IsMember({"commands", "settings"}));
  app.require_subcommand(0, 1);
}

// Shows only the flag's name, since what is joined to it may be a password.
std::string unknown_flag(const CLI::App& app, View argument) {
  const auto in_name = [](unsigned char letter) { return std::isalnum(letter) || letter == '-' || letter == '_'; };
  const View name{argument.begin(), std::ranges::find_if_not(argument, in_name)};
  std::vector<std::string> flags;
  for (const CLI::Option* option : app.get_options()) flags.push_back(option->get_name());
  if (std::ranges::find(flags, name) != flags.end()) {
    return fmt::format("{} and its value must be two arguments, ahead of any subcommand", name);
  }
  const bool is_short = !name.starts_with("--") && std::ranges::find(flags, fmt::format("-{}", name)) == flags.end();
  return unknown_name("flag", is_short ? name.substr(0, 2) : name, flags);
}

[[noreturn]] void refuse_leftover(const CLI::App& app, View leftover, View first_argument) {
  if (leftover.starts_with("-:"))
    throw ConfigError{R"(an address with a - looks like a flag; write --bind "127.0.0.1 -::1")"};
  if (leftover.starts_with('-')) throw ConfigError{unknown_flag(app, leftover)};
  // A later word is not shown, since it may be the rest of a password with a space in it.
  if (leftover != first_argument) {
    throw ConfigError{"an argument belongs to no flag; put quotes around a value that has spaces"};
  }
  if (leftover.ends_with(".conf")) throw ConfigError{"settings are read from TOML; " + how_to_convert(leftover)};
  throw ConfigError{
      fmt::format("unknown subcommand {}; name a file with --config FILE, or see --help", quote(leftover))};
}

void refuse_if_without_subcommand(const CLI::App& given) {
  if (given.get_require_subcommand_min() == 0 || !given.get_subcommands().empty()) return;
  std::vector<std::string> names;
  for (const CLI::App* subcommand : given.get_subcommands({})) names.push_back(subcommand->get_name());
  throw ConfigError{fmt::format("{} needs one of these subcommands: {}", given.get_name(), fmt::join(names, ", "))};
}

std::optional<std::string> last_result(const CLI::App& app, const char* name) {
  const auto& results = app[name]->results();
  return results.empty() ? std::nullopt : std::optional{results.back()};
}

Settings unchecked_settings_from(const CLI::App& app, const Variables& variables,
                                 std::optional<std::string> file = {}) {
  Settings settings;
  if (!file) file = last_result(app, "--config");
  if (!file) file = variables.config_file();
  if (file) read_config_file(settings, *file);
  variables.apply_to(settings);
  Source flags{settings};
  for (const Declaration& setting : declarations()) {
    const auto& values = app[flag_of(setting)]->results();
    if (values.empty()) continue;
    flags.set(setting.name, setting.form == Form::list ? fmt::to_string(fmt::join(values, " ")) : values.back());
  }
  read_secret_files(settings);
  return settings;
}

Settings settings_from(const CLI::App& app, const Variables& variables, std::optional<std::string> file = {}) {
  Settings settings = unchecked_settings_from(app, variables, std::move(file));
  check_settings(settings);
  return settings;
}

PrintText print_config(const CLI::App& app, const Variables& variables) {
  const auto file = last_result(*app.get_subcommand("config"), "file");
  if (!file || absl::EndsWithIgnoreCase(*file, ".toml")) return {settings_as_toml(settings_from(app, variables, file))};
  if (!app.parse_order().empty()) throw ConfigError{"a redis.conf is converted by itself; leave out the flags"};
  Conversion conversion = convert_redis_conf(*file);
  return {std::move(conversion.toml), std::move(conversion.notes)};
}

std::string help_for(const CLI::App& app, bool explains_all) {
  if (explains_all || !app.get_subcommands().empty()) return app.help();
  std::vector<std::pair<std::string, std::string>> subcommands;
  for (const CLI::App* subcommand : app.get_subcommands({})) {
    subcommands.emplace_back(subcommand->get_name(), subcommand->get_description());
  }
  return short_help(subcommands);
}

}  // namespace

Invocation parse_command_line(int argc, const char* const* argv, const char* const* environment) {
  CLI::App app{"Millrace, a message broker that speaks the Redis protocol.", "millrace"};
  describe_program(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return PrintText{help_for(app, false)};
  } catch (const CLI::CallForAllHelp&) {
    return PrintText{help_for(app, true)};
  } catch (const CLI::CallForVersion& version) {
    return PrintText{fmt::format("{}\n", version.what())};
  } catch (const CLI::ParseError& error) {
    if (dynamic_cast<const CLI::RequiredError*>(&error) != nullptr) {
      for (const CLI::App* given : app.get_subcommands()) refuse_if_without_subcommand(*given);
    }
    throw ConfigError{fmt::format("{}; see --help", error.what())};
  }
  for (const std::string& leftover : app.remaining(true)) {
    if (leftover != "--") refuse_leftover(app, leftover, argv[1]);
  }
  if (const CLI::App& reference = *app.get_subcommand("reference"); reference.parsed()) {
    return reference["page"]->results().back() == "commands" ? Reference::commands : Reference::settings;
  }
  const Variables variables{environment};
  if (app.got_subcommand("config")) return print_config(app, variables);
  if (app.got_subcommand("group")) return group_tool_from(app, [&] { return settings_from(app, variables); });
  if (app.got_subcommand("cluster")) {
    return cluster_tool_from(app, [&] { return unchecked_settings_from(app, variables); });
  }
  Settings settings = settings_from(app, variables);
  if (auto tool = tool_from(app, settings)) return *std::move(tool);
  return settings;
}

}  // namespace millrace::server
