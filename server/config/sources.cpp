#include "server/config/sources.h"

#include <absl/strings/ascii.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "server/config/declaration.h"
#include "server/config/messages.h"

namespace millrace::server {
namespace {

constexpr View variable_prefix = "MILLRACE_";
constexpr const char* config_variable = "MILLRACE_CONFIG";

// `echo` leaves one in a file or a Kubernetes secret, and Windows leaves half of one in an env file.
View without_line_end(View text) { return text.substr(0, text.find_last_not_of("\r\n") + 1); }

// Kubernetes and Docker's links set these for every service whose name starts with "millrace".
bool is_service_link(View name, View value) {
  return (name.ends_with("_PORT") && value.find("://") != View::npos) || name.find("_SERVICE_") != View::npos ||
         name.find("_PORT_") != View::npos;
}

const Declaration* rival_of(const Declaration& setting) {
  if (const Declaration* file = file_for(setting)) return file;
  const auto secret = std::ranges::find(declarations(), &setting, file_for);
  return secret == declarations().end() ? nullptr : &*secret;
}

}  // namespace

void Source::set(View name, View value) {
  const Declaration& setting = declaration_of(name);
  set_setting(settings_, name, value);
  const Declaration* rival = rival_of(setting);
  // An empty secret overrides a file from before. An empty file name must not take a password away.
  if (rival == nullptr || (value.empty() && (setting.form != Form::secret || given_.contains(rival->name)))) return;
  if (given_.contains(rival->name)) throw ConfigError{fmt::format("set {} or {}, but not both", rival->name, name)};
  rival->parse(settings_, "");
  if (!value.empty()) given_.insert(setting.name);
}

Variables::Variables(const char* const* environment) {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    const View entry = *environment;
    const size_t equals = entry.find('=');
    if (!entry.starts_with(variable_prefix) || equals == View::npos) continue;
    const View name = entry.substr(0, equals);
    const View value = without_line_end(entry.substr(equals + 1));
    if (!value.empty() && !is_service_link(name, value)) values_.emplace(name, value);
  }
}

std::optional<std::string> Variables::config_file() const {
  const auto file = values_.find(config_variable);
  return file == values_.end() ? std::nullopt : std::optional{file->second};
}

void Variables::apply_to(Settings& settings) const {
  std::vector<std::string> known{config_variable};
  Source source{settings};
  for (const Declaration& setting : declarations()) {
    for (const View name : {setting.alias, setting.name}) {
      if (name.empty()) continue;
      const auto given = values_.find(known.emplace_back(variable_for(name)));
      if (given == values_.end()) continue;
      try {
        source.set(name, given->second);
      } catch (const ConfigError& error) {
        throw ConfigError{given->first, error.what()};
      }
    }
  }
  // An environment is shared with other programs, so these are no reason to stop.
  for (const auto& [name, value] : values_) {
    if (std::ranges::count(known, name) == 0) spdlog::warn("ignoring the {}", unknown_name("variable", name, known));
  }
}

std::string variable_for(View setting) {
  std::string name = absl::AsciiStrToUpper(fmt::format("{}{}", variable_prefix, setting));
  std::ranges::replace(name, '-', '_');
  return name;
}

std::string read_text_file(const std::string& path, View role) {
  constexpr size_t longest = mib;
  constexpr View byte_order_mark = "\xEF\xBB\xBF";
  std::string text(longest + 1, '\0');
  std::ifstream file{path, std::ios::binary};
  file.read(text.data(), std::ssize(text));
  if (file.good()) throw ConfigError{path, fmt::format("this is too long for {}, which is at most 1mb", role)};
  if (!file.eof()) {
    const std::string cause = std::generic_category().message(errno);
    throw ConfigError{fmt::format("cannot read {} {}: {}", role, quote(path), cause)};
  }
  text.resize(file.gcount());
  if (text.find('\0') != std::string::npos) throw ConfigError{path, "this is UTF-16 or binary; save it as UTF-8 text"};
  return text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

std::string read_secret_file(const std::string& path, View setting) {
  const std::string text = read_text_file(path, setting);
  const View secret = without_line_end(text);
  if (secret.empty()) throw ConfigError{fmt::format("{} {} is empty", setting, quote(path))};
  if (secret.find_first_of("\r\n") != View::npos) {
    throw ConfigError{fmt::format("{} {} must hold the password alone, on one line", setting, quote(path))};
  }
  return std::string{secret};
}

void read_secret_files(Settings& settings) {
  for (const Declaration& secret : declarations()) {
    const Declaration* file = file_for(secret);
    const std::string path = file == nullptr ? "" : file->print(settings);
    if (!path.empty()) set_setting(settings, secret.name, read_secret_file(path, file->name));
  }
}

}  // namespace millrace::server
