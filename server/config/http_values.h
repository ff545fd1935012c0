#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "broker/base/text.h"
#include "server/config/settings.h"
#include "server/config/values.h"

// The kinds of value that only the settings of the HTTP port take: see values.h.
namespace millrace::server {

struct HttpPort {
  static constexpr Form form = Form::number;

  static std::string allowed() { return "a whole number from 0 to 65535, auto or off"; }
  static std::optional<size_t> parse(View text) {
    if (is_keyword(text, "AUTO")) return Settings::automatic;
    return is_keyword(text, "OFF") ? Settings::off : Count{0, UINT16_MAX}.parse(text);
  }
  static std::string print(size_t port) {
    if (port == Settings::automatic) return "auto";
    return port == Settings::off ? "off" : std::to_string(port);
  }
};

struct HostNames {
  static constexpr Form form = Form::list;

  static std::string allowed() { return "host names, with no scheme or port"; }
  static std::optional<std::vector<std::string>> parse(View text) {
    const std::string lowered = absl::AsciiStrToLower({text.data(), text.size()});
    const auto is_allowed = [](char letter) {
      return absl::ascii_isalnum(letter) || View{"-._ "}.find(letter) != View::npos;
    };
    if (!std::ranges::all_of(lowered, is_allowed)) return std::nullopt;
    std::vector<std::string> names = absl::StrSplit(lowered, ' ', absl::SkipEmpty());
    return names;
  }
  static std::string print(const std::vector<std::string>& names) { return absl::StrJoin(names, " "); }
};

}  // namespace millrace::server
