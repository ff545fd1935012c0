#include "server/config/redis_conf.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <glob.h>

#include <algorithm>
#include <filesystem>

#include "broker/resp/request_parser.h"
#include "server/config/messages.h"
#include "server/config/sources.h"

namespace millrace::server {
namespace {

// It also ends a file that includes itself.
constexpr size_t most_conf_files = 100;

// A line is quoted as an inline request is.
Directive parse_directive(View line, const std::string& place) {
  try {
    RequestParser parser;
    parser.parse(fmt::format(" {}\n", line), {});
    const auto words = parser.words();
    return {absl::AsciiStrToLower(std::string{words.front()}), {words.begin() + 1, words.end()}, place};
  } catch (const ProtocolError&) {
    throw ConfigError{place, "a quote is not closed or has no space after it, or the line is too long"};
  }
}

// A word that is no name may be a password on a line of its own, so it is never shown.
void check_directive(const Directive& directive) {
  const auto in_name = [](char letter) {
    return absl::ascii_isalnum(letter) || View{"-_."}.find(letter) != View::npos;
  };
  if (!directive.arguments.empty() && directive.arguments.front() == "=") {
    throw ConfigError{directive.place, "this is TOML, not a redis.conf; name it with --config"};
  }
  if (directive.arguments.empty() || directive.name.empty() || !std::ranges::all_of(directive.name, in_name)) {
    throw ConfigError{directive.place, "expected a directive's name, a plain space and a value"};
  }
}

std::vector<std::string> files_matching(const std::filesystem::path& folder, const std::string& pattern) {
  if (pattern.find_first_of("*?[") == std::string::npos) return {folder / pattern};
  glob_t found{};
  const absl::Cleanup release = [&] { globfree(&found); };
  // A folder that cannot be read may hold the password.
  const auto stop_unless_absent = [](const char* /*path*/, int error) { return error == ENOENT ? 0 : 1; };
  if (glob((folder / pattern).c_str(), 0, stop_unless_absent, &found) == GLOB_ABORTED) {
    throw ConfigError{"cannot read the folder of " + quote(pattern)};
  }
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

class ConfReader {
 public:
  void read(const std::string& path) {
    if (++files_ > most_conf_files) {
      throw ConfigError{path,
                        fmt::format("more than {} files are included; does one include itself?", most_conf_files)};
    }
    const std::string text = absl::StrReplaceAll(read_text_file(path, "the file"), {{"\r\n", "\n"}, {"\r", "\n"}});
    size_t number = 0;
    for (const absl::string_view untrimmed : absl::StrSplit(text, '\n')) {
      const absl::string_view line = absl::StripAsciiWhitespace(untrimmed);
      ++number;
      if (line.empty() || line.front() == '#') continue;
      take({line.data(), line.size()}, path, fmt::format("{}:{}", path, number));
    }
  }

  std::vector<Directive> directives;

 private:
  void take(View line, const std::filesystem::path& path, const std::string& place) {
    Directive directive = parse_directive(line, place);
    check_directive(directive);
    if (directive.name != "include") {
      directives.push_back(std::move(directive));
      return;
    }
    if (directive.arguments.size() > 1) throw ConfigError{directive.place, "include takes one path"};
    for (const std::string& file : files_matching(path.parent_path(), directive.arguments.front())) read(file);
  }

  size_t files_ = 0;
};

}  // namespace

std::vector<Directive> read_redis_conf(const std::string& path) {
  ConfReader reader;
  reader.read(path);
  if (reader.directives.empty()) throw ConfigError{path, "there is no directive to convert"};
  return std::move(reader.directives);
}

}  // namespace millrace::server
