#pragma once

#include <string>
#include <utility>
#include <vector>

#include "server/config/settings.h"

// The texts that derive from the table of settings.
namespace millrace::server {

/// The whole of docs/settings.md.
std::string settings_reference();

/// What --help prints, given the name and summary of each subcommand.
std::string short_help(const std::vector<std::pair<std::string, std::string>>& subcommands);

enum class Defaults : uint8_t { shown, left_out };

/// A configuration file that reads back to the same settings. In place of a secret it names a file, so that a server
/// which is started with it stops until it has the secret, and never runs without.
std::string settings_as_toml(const Settings& settings, Defaults defaults = Defaults::shown);

/// The file that `settings_as_toml` names for a secret that came from none.
std::string suggested_secret_file(View secret);

/// Text as the comment lines of a TOML file.
std::string toml_comment(View text);

}  // namespace millrace::server
