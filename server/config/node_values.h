#pragma once

#include "server/config/values.h"

// The kinds of value that only the settings of copies and groups take: see values.h.
namespace millrace::server {

/// A name, or an IP address without brackets, and perhaps a port.
struct HostAndMaybePort {
  std::string host;
  std::optional<uint16_t> port;

  /// Takes HOST or HOST:PORT. An IPv6 host needs brackets only in the second.
  static std::optional<HostAndMaybePort> parse(View text);
  std::string spell(uint16_t default_port) const;
};

/// Each is kept as SCHEME://HOST:PORT.
struct EtcdUrls {
  static constexpr Form form = Form::list;

  static std::string allowed() {
    return "URLs such as https://etcd-1:2379, with commas or spaces between, and with no path, user or password";
  }
  static std::optional<std::vector<std::string>> parse(View text);
  static std::string print(const std::vector<std::string>& urls) { return Addresses::print(urls); }
  /// The host and port of one that `parse` returned.
  static View address_in(View url) { return url.substr(url.find("://") + 3); }
};

struct Text {
  static constexpr Form form = Form::text;

  static std::string allowed() { return "text"; }
  static std::optional<std::string> parse(View text) { return std::string{text}; }
  static std::string print(const std::string& text) { return text; }
};

/// It becomes a part of etcd's keys, and a word of Sentinel's messages.
struct GroupName : Text {
  static std::string allowed() { return "a name of at most 64 letters, digits, dots, hyphens and underscores"; }
  static std::optional<std::string> parse(View text);
};

struct OwnAddress : Text {
  static std::string allowed() { return "HOST or HOST:PORT, where HOST is a name or an IP address, but no wildcard"; }
  static std::optional<std::string> parse(View text);
};

/// It is kept as HOST:PORT, and CONFIG GET shows it as Redis does.
struct OtherAddress {
  static constexpr Form form = Form::list;  // So that the flag takes two words.

  static std::string allowed() { return "HOST:PORT or HOST PORT"; }
  static std::optional<std::string> parse(View text);
  static std::string print(const std::string& address);
  static std::string spell(const std::string& address) { return address; }
};

}  // namespace millrace::server
