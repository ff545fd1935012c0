#include "server/config/tool_options.h"

#include <absl/time/time.h>
#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "broker/base/text.h"
#include "server/config/messages.h"

namespace millrace::server {
namespace {

CLI::Option* add_value(CLI::App& tool, const char* flag, const char* type, const char* help) {
  return tool.add_option(flag, CLI::callback_t{}, help)->type_name(type);
}

void add_switch(CLI::App& tool, const char* flag, const char* help) { tool.add_flag(flag)->description(help); }

CLI::App& add_tool(CLI::App& app, const char* name, const char* summary, const char* footer) {
  CLI::App& tool = *app.add_subcommand(name, summary)->allow_extras(false)->footer(footer);
  add_value(tool, "folder", "DIR", "The data folder to read. Default: ./millrace-data");
  add_value(tool, "--dir", "DIR", "The same, as a flag");
  return tool;
}

CLI::App& add_copying_tool(CLI::App& app, const char* name, const char* summary, const char* footer) {
  CLI::App& tool = add_tool(app, name, summary, footer);
  add_value(tool, "destination", "DIR", "A new or empty folder for the copy. A lone folder is taken for this one");
  add_value(tool, "--to", "DIR", "The same, as a flag");
  return tool;
}

std::optional<std::string> value_of(const CLI::App& tool, const char* flag) {
  const CLI::Option* option = tool.get_option_no_throw(flag);
  if (option == nullptr || option->results().empty()) return std::nullopt;
  return option->results().back();
}

uint64_t position_of(const CLI::App& tool, const char* flag, uint64_t otherwise) {
  const auto text = value_of(tool, flag);
  if (!text) return otherwise;
  if (const auto number = parse_integer(*text); number && *number >= 0) return *number;
  throw ConfigError{fmt::format("{} must be a position as `millrace log` shows it, not {}", flag, quote(*text))};
}

Millis time_of(const CLI::App& tool, const char* flag, Millis otherwise) {
  constexpr Millis year_10000 = 253'402'300'800'000;
  const auto text = value_of(tool, flag);
  if (!text) return otherwise;
  std::optional<Millis> millis = parse_integer(*text);
  for (const char* separator : {"T", " "}) {
    for (const char* rest : {"%H:%M:%E*S%Ez", "%H:%M:%E*S", "%H:%M%Ez", "%H:%M"}) {
      const std::string format = fmt::format("%Y-%m-%d{}{}", separator, rest);
      if (absl::Time time; !millis && absl::ParseTime(format, *text, absl::LocalTimeZone(), &time, nullptr)) {
        millis = absl::ToUnixMillis(time);
      }
    }
  }
  if (millis && *millis >= 0 && *millis < year_10000) return *millis;
  throw ConfigError{fmt::format("{} must be Unix milliseconds, or ISO 8601 such as 2030-01-31T12:00:00Z, not {}", flag,
                                quote(*text))};
}

void take_folders(const CLI::App& given, const Settings& settings, Tool& tool) {
  std::vector<std::string> unnamed;
  for (const char* name : {"folder", "destination"}) {
    if (auto folder = value_of(given, name)) unnamed.push_back(*std::move(folder));
  }
  const auto take = [&](const char* flag) {
    auto folder = value_of(given, flag);
    if (folder || unnamed.empty()) return folder;
    folder = unnamed.back();
    unnamed.pop_back();
    return folder;
  };
  if (given.get_option_no_throw("--to") != nullptr) {
    tool.destination = take("--to").value_or("");
    if (tool.destination.empty()) throw ConfigError{given.get_name() + " needs a folder for the copy; see --help"};
  }
  tool.dir = take("--dir").value_or(settings.dir);
  if (!unnamed.empty()) throw ConfigError{"a folder is named twice, with a flag and without; see --help"};
}

}  // namespace

void describe_tools(CLI::App& app) {
  CLI::App& check = add_tool(app, "check", "Verify a data folder, or repair it",
                             "Exits with 0 if the folder is sound or has been repaired, and 1 if not.");
  add_switch(check, "--repair", "Keep the original files, and give up what is damaged. The broker must be stopped");

  CLI::App& log = add_tool(app, "log", "Print the log that is kept, an effect a line",
                           "A line has the position, time, database, effect, key and fields.\n"
                           "A TIME is Unix milliseconds or ISO 8601, in local time unless it has a zone.");
  add_value(log, "--from", "POSITION", "Start at this batch");
  add_value(log, "--through", "POSITION", "End with this batch");
  add_value(log, "--since", "TIME", "Leave out what is earlier");
  add_value(log, "--until", "TIME", "Leave out what is later");
  add_value(log, "--key", "PATTERN", "Only the effects on this key, or on those that match as for KEYS");
  add_switch(log, "--flushes", "Only FLUSHALL and FLUSHDB");
  add_switch(log, "--full", "Do not shorten long values");

  add_copying_tool(app, "backup", "Copy a data folder, even while its broker runs",
                   "The copy holds all that was acknowledged before it began, and a broker can start on it.");

  CLI::App& restore = add_copying_tool(app, "restore", "Make a new data folder from a backup or a data folder",
                                       "With no option it restores all there is. The source is never changed.\n"
                                       "A TIME is Unix milliseconds or ISO 8601, in local time unless it has a zone.");
  add_value(restore, "--position", "POSITION", "Stop after this batch")
      ->excludes(add_value(restore, "--time", "TIME", "Stop after the last batch that is no later"));
  add_switch(restore, "--before-flush",
             "Stop just before the last FLUSHALL or FLUSHDB, up to any position or time given");
}

std::optional<Tool> tool_from(const CLI::App& app, const Settings& settings) {
  if (app.get_subcommands().empty()) return std::nullopt;
  const CLI::App& given = *app.get_subcommands().front();
  Tool tool;
  take_folders(given, settings, tool);
  if (given.get_name() == "check") {
    tool.kind = given.count("--repair") > 0 ? Tool::Kind::repair : Tool::Kind::check;
  } else if (given.get_name() == "log") {
    tool.kind = Tool::Kind::log;
    persistence::LogFilter& filter = tool.filter;
    filter.from = {position_of(given, "--from", filter.from.position), time_of(given, "--since", filter.from.time)};
    filter.to = {position_of(given, "--through", filter.to.position), time_of(given, "--until", filter.to.time)};
    filter.key = value_of(given, "--key");
    filter.only_flushes = given.count("--flushes") > 0;
    if (given.count("--full") > 0) filter.most_bytes = SIZE_MAX;
  } else if (given.get_name() == "backup") {
    tool.kind = Tool::Kind::backup;
  } else {
    tool.kind = Tool::Kind::restore;
    tool.point = {{position_of(given, "--position", UINT64_MAX), time_of(given, "--time", never)},
                  given.count("--before-flush") > 0};
  }
  return tool;
}

}  // namespace millrace::server
