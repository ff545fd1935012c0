#include "server/config/tool_options.h"

#include <absl/time/time.h>
#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "broker/base/text.h"
#include "server/config/messages.h"
#include "server/config/sources.h"
#include "server/config/tool_flags.h"

namespace millrace::server {
namespace {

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

void describe_import(CLI::App& app) {
  CLI::App& tool = *app.add_subcommand("import", "Make a data folder from Redis's files, or from a running Redis");
  tool.allow_extras(false)->footer(
      "SOURCE is a dump.rdb, an append-only file or folder, Redis's data folder, or a URL:\n"
      "redis://[[USER]:PASSWORD@]HOST[:PORT], or rediss:// for TLS. REDISCLI_AUTH can give the password.\n"
      "Every database is imported, whichever the URL names.\n"
      "A running Redis is followed until you stop its clients and cut over, by Enter or SIGUSR1.");
  add_value(tool, "source", "SOURCE", "What to import. It is never changed")->required();
  add_value(tool, "--dir", "DIR", "The data folder to make, which must hold no data. Default: ./millrace-data");
  add_value(tool, "--maxmemory", "SIZE", "Data past this spills to disk. Default: as for the broker");
  add_switch(tool, "--skip-unsupported", "Go on without the keys that Millrace cannot hold, and list them");
  add_switch(tool, "--drop-torn-tail", "Go on without an unfinished command at the end of an append-only file");
  add_value(tool, "--password-file", "FILE", "Take Redis's password from this file");
  add_value(tool, "--user", "NAME", "Log in to Redis as this user");
  add_value(tool, "--cacert", "FILE", "Trust these authorities for rediss://. Default: the system's");
  add_value(tool, "--cert", "FILE", "Show Redis this client certificate");
  add_value(tool, "--key", "FILE", "The key of that certificate, if it is in another file");
  add_value(tool, "--quiet-seconds", "COUNT", "How long Redis must take no write before a cut-over. Default: 2");
}

std::string servers_to_export_for() {
  std::string names;
  for (const rdb::Dialect& dialect : rdb::dialects) names.append(names.empty() ? "" : ", ").append(dialect.server);
  return names;
}

void describe_export(CLI::App& app) {
  CLI::App& tool = *app.add_subcommand("export", "Write a dump.rdb that Redis loads, even while the broker runs");
  tool.allow_extras(false)->footer("It lists what the file cannot carry. SERVER is one of:\n" +
                                   servers_to_export_for());
  add_value(tool, "file", "FILE", "The file to make, which must not exist")->required();
  add_value(tool, "--dir", "DIR", "The data folder to read. Default: ./millrace-data");
  add_value(tool, "--for", "SERVER", "The oldest that must load it. Default: redis-7.0, which suits Valkey too");
}

moving::Address address_from(const CLI::App& given, View url) {
  moving::Address address;
  try {
    address = moving::Address::parse(url);
  } catch (const std::invalid_argument& error) {
    throw ConfigError{error.what()};
  }
  address.user = value_of(given, "--user").value_or(address.user);
  if (const auto path = value_of(given, "--password-file"))
    address.password = read_secret_file(*path, "--password-file");
  if (const char* password = std::getenv("REDISCLI_AUTH"); password && address.password.empty())
    address.password = password;
  address.ca_file = value_of(given, "--cacert").value_or("");
  address.cert_file = value_of(given, "--cert").value_or("");
  address.key_file = value_of(given, "--key").value_or(address.cert_file);
  if (address.cert_file.empty() && !address.key_file.empty()) throw ConfigError{"--key needs --cert"};
  if (!address.uses_tls && !(address.ca_file.empty() && address.cert_file.empty())) {
    throw ConfigError{"--cacert and --cert are for a URL that starts with rediss://"};
  }
  return address;
}

moving::Import import_from(const CLI::App& given, Settings settings) {
  if (const auto size = value_of(given, "--maxmemory")) set_setting(settings, "maxmemory", *size);
  const std::string source = *value_of(given, "source");
  moving::Import plan{.source = source,
                      .skips_unsupported = given.count("--skip-unsupported") > 0,
                      .drops_torn_tail = given.count("--drop-torn-tail") > 0,
                      .maxmemory = settings.maxmemory,
                      .proto_max_bulk_len = settings.proto_max_bulk_len,
                      .client_query_buffer_limit = settings.client_query_buffer_limit};
  if (source.find("://") != std::string::npos) plan.source = address_from(given, source);
  if (const auto seconds = count_of(given, "--quiet-seconds", 0, 3600))
    plan.quiet_time = std::chrono::seconds{*seconds};
  return plan;
}

moving::Export export_from(const CLI::App& given) {
  const std::string server = value_of(given, "--for").value_or(std::string{rdb::common_dialect.server});
  const auto* dialect = std::ranges::find(rdb::dialects, server, &rdb::Dialect::server);
  if (dialect != rdb::dialects.end()) return {*value_of(given, "file"), *dialect};
  throw ConfigError{fmt::format("--for must be one of {}, not {}", servers_to_export_for(), quote(server))};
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

  describe_import(app);
  describe_export(app);
}

std::optional<Tool> tool_from(const CLI::App& app, const Settings& settings) {
  if (app.get_subcommands().empty()) return std::nullopt;
  const CLI::App& given = *app.get_subcommands().front();
  // That is what a shell makes of a variable that is not set.
  for (const char* name : {"source", "file", "folder", "--dir"}) {
    if (value_of(given, name) == "") throw ConfigError{fmt::format("the path for {} is empty; see --help", name)};
  }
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
  } else if (given.get_name() == "import") {
    tool.kind = Tool::Kind::import_data;
    tool.import_plan = import_from(given, settings);
  } else if (given.get_name() == "export") {
    tool.kind = Tool::Kind::export_data;
    tool.export_plan = export_from(given);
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
