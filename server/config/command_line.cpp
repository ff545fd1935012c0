#include "server/config/command_line.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>

#include "server/config/config_file.h"
#include "server/config/declaration.h"
#include "server/config/messages.h"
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
  option->group("Settings")->type_name("VALUE")->take_all()->check(refuse_flag_as_value);
  if (setting.form == Form::list) option->expected(1, -1)->allow_extra_args();
}

void describe_program(CLI::App& app) {
  app.allow_extras();  // They get better messages from refuse_leftover.
  app.get_formatter()->column_width(24);
  app.set_version_flag("-v,--version", "millrace " MILLRACE_VERSION, "Print the version and exit");
  app.add_option("--config", CLI::callback_t{}, "Read settings from a TOML file; flags win over it")
      ->type_name("FILE")
      ->take_all()
      ->check(refuse_flag_as_value);
  for (const Declaration& setting : declarations()) add_setting(app, setting);
  app.add_subcommand("reference", "Print the reference of commands or of settings, as Markdown")
      ->add_option("page", CLI::callback_t{}, "The page to print")
      ->required()
      ->check(CLI::IsMember({"commands", "settings"}));
  describe_tools(app);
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
  if (leftover.starts_with("-:")) throw ConfigError{"bind has no optional addresses; remove the - before the address"};
  if (leftover.starts_with('-')) throw ConfigError{unknown_flag(app, leftover)};
  // A later word is not shown, since it may be the rest of a password with a space in it.
  if (leftover != first_argument) {
    throw ConfigError{"an argument belongs to no flag; put quotes around a value that has spaces"};
  }
  throw ConfigError{
      fmt::format("unknown subcommand {}; name a file with --config FILE, or see --help", quote(leftover))};
}

Settings settings_from(const CLI::App& app) {
  Settings settings;
  if (const auto& files = app["--config"]->results(); !files.empty()) read_config_file(settings, files.back());
  for (const Declaration& setting : declarations()) {
    const auto& values = app[flag_of(setting)]->results();
    if (values.empty()) continue;
    const std::string text = setting.form == Form::list ? fmt::to_string(fmt::join(values, " ")) : values.back();
    set_setting(settings, setting.name, text);
  }
  check_settings(settings);
  return settings;
}

}  // namespace

Invocation parse_command_line(int argc, const char* const* argv) {
  CLI::App app{"Millrace, a message broker that speaks the Redis protocol.", "millrace"};
  describe_program(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return PrintText{app.help()};
  } catch (const CLI::CallForVersion& version) {
    return PrintText{fmt::format("{}\n", version.what())};
  } catch (const CLI::ParseError& error) {
    throw ConfigError{fmt::format("{}; see --help", error.what())};
  }
  for (const std::string& leftover : app.remaining(true)) {
    if (leftover != "--") refuse_leftover(app, leftover, argv[1]);
  }
  if (const CLI::App& reference = *app.get_subcommand("reference"); reference.parsed()) {
    return reference["page"]->results().back() == "commands" ? Reference::commands : Reference::settings;
  }
  Settings settings = settings_from(app);
  if (auto tool = tool_from(app, settings)) return *std::move(tool);
  return settings;
}

}  // namespace millrace::server
