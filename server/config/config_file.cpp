#include "server/config/config_file.h"

#include <fmt/core.h>
#include <toml++/toml.h>

#include "server/config/declaration.h"
#include "server/config/messages.h"
#include "server/config/sources.h"

namespace millrace::server {
namespace {

// The parser's own descriptions quote the text at fault, which may be a password, so none is passed on.
View explain(const toml::parse_error& error) {
  const auto mentions = [&](View words) { return error.description().find(words) != View::npos; };
  if (mentions("utf-8")) return "this is not UTF-8; save the file as UTF-8 text";
  if (mentions("expected space or tab")) return "this line has a special space, such as a no-break one; retype it";
  if (mentions("control character") || mentions(R"(after '\r')")) {
    return "this line has a control character or an unclosed quote; lines must end in LF or CRLF";
  }
  if (mentions("expected '='")) return "expected name = value; the file must be TOML, not redis.conf or YAML";
  if (mentions("cannot redefine")) return "this name is already set on an earlier line";
  if (mentions("escape sequence") || mentions("hex digit")) {
    return "a backslash starts an escape between double quotes; use single quotes for text that has one";
  }
  return R"(this is not valid TOML; write name = value, with words and sizes in straight quotes, as in "64mb")";
}

std::string place_of(const std::string& path, const toml::source_region& source) {
  return fmt::format("{}:{}", path, source.begin.line);
}

toml::table parse_toml(const std::string& path) {
  try {
    return toml::parse(read_text_file(path, "the configuration file"));
  } catch (const toml::parse_error& error) {
    const View cause = explain(error);
    const bool may_be_redis = path.ends_with(".conf") || cause.find("redis.conf") != View::npos;
    throw ConfigError{place_of(path, error.source()),
                      may_be_redis ? fmt::format("{}; {}", cause, how_to_convert(path)) : cause};
  }
}

// Types convert only where they keep their meaning: `requirepass = false` must not set the password "no".
std::string text_of(const toml::node& value, const Declaration& setting) {
  if (value.is_string()) return value.as_string()->get();
  if (setting.form == Form::number && value.is_integer()) return std::to_string(value.as_integer()->get());
  if (setting.form == Form::boolean && value.is_boolean()) return value.as_boolean()->get() ? "yes" : "no";
  if (setting.form == Form::list && value.is_array()) {
    std::string words;
    for (const toml::node& word : *value.as_array()) words += (words.empty() ? "" : " ") + text_of(word, setting);
    return words;
  }
  const View hint = setting.form == Form::number ? "" : ", in quotes";
  throw ConfigError{fmt::format("{} must be {}{}", setting.name, setting.allowed, hint)};
}

}  // namespace

void read_config_file(Settings& settings, const std::string& path) {
  Source source{settings};
  for (const auto& [key, value] : parse_toml(path)) {
    try {
      if (value.is_table()) throw ConfigError{quote(key.str()) + " is a section; settings belong at the top level"};
      source.set(key.str(), text_of(value, declaration_of(key.str())));
    } catch (const ConfigError& error) {
      throw ConfigError{place_of(path, key.source()), error.what()};
    }
  }
}

}  // namespace millrace::server
