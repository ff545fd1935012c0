#pragma once

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "broker/base/text.h"
#include "server/config/messages.h"
#include "server/config/settings.h"

// How subcommands declare their own flags, and read them.
namespace millrace::server {

inline CLI::Option* add_value(CLI::App& tool, const char* flag, const char* type, const char* help) {
  return tool.add_option(flag, CLI::callback_t{}, help)->type_name(type);
}

inline void add_switch(CLI::App& tool, const char* flag, const char* help) { tool.add_flag(flag)->description(help); }

inline std::optional<std::string> value_of(const CLI::App& tool, const char* flag) {
  const CLI::Option* option = tool.get_option_no_throw(flag);
  if (option == nullptr || option->results().empty()) return std::nullopt;
  return option->results().back();
}

inline std::optional<size_t> count_of(const CLI::App& tool, const char* flag, int64_t least, int64_t most) {
  const auto text = value_of(tool, flag);
  if (!text) return std::nullopt;
  if (const auto number = parse_integer(*text); number && *number >= least && *number <= most) return *number;
  throw ConfigError{fmt::format("{} must be from {} to {}, not {}", flag, least, most, quote(*text))};
}

}  // namespace millrace::server
