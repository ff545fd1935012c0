#include "server/config/node_values.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>

#include "broker/base/host_port.h"

namespace millrace::server {
namespace {

constexpr uint16_t usual_etcd_port = 2379;

std::optional<std::string> canonical_url(View url) {
  View scheme = "http";
  if (const size_t end = url.find("://"); end != View::npos) {
    scheme = url.substr(0, end);
    url = EtcdUrls::address_in(url);
  }
  if (url.ends_with('/')) url.remove_suffix(1);
  const auto address = HostAndMaybePort::parse(url);
  if (!address || !(is_keyword(scheme, "HTTP") || is_keyword(scheme, "HTTPS"))) return std::nullopt;
  return fmt::format("{}://{}", absl::AsciiStrToLower(std::string{scheme}), address->spell(usual_etcd_port));
}

}  // namespace

std::optional<HostAndMaybePort> HostAndMaybePort::parse(View text) {
  if (const auto whole = HostPort::parse(text)) return HostAndMaybePort{whole->host, whole->port};
  in6_addr binary{};
  const bool is_bare_ipv6 = inet_pton(AF_INET6, std::string{text}.c_str(), &binary) == 1;
  const auto host = HostPort::parse(is_bare_ipv6 ? fmt::format("[{}]:1", text) : fmt::format("{}:1", text));
  if (!host) return std::nullopt;
  return HostAndMaybePort{host->host};
}

std::string HostAndMaybePort::spell(uint16_t default_port) const {
  return HostPort{host, port.value_or(default_port)}.spell();
}

std::optional<std::vector<std::string>> EtcdUrls::parse(View text) {
  const std::vector<std::string> words = absl::StrSplit(std::string{text}, absl::ByAnyChar(", \t"), absl::SkipEmpty());
  std::vector<std::string> urls;
  for (const std::string& word : words) {
    const auto url = canonical_url(word);
    if (!url) return std::nullopt;
    if (std::ranges::count(urls, *url) == 0) urls.push_back(*url);
  }
  return urls;
}

std::optional<std::string> GroupName::parse(View text) {
  const auto is_allowed = [](char letter) {
    return absl::ascii_isalnum(letter) || letter == '.' || letter == '-' || letter == '_';
  };
  if (text.size() > 64 || !std::ranges::all_of(text, is_allowed)) return std::nullopt;
  return std::string{text};
}

std::optional<std::string> OwnAddress::parse(View text) {
  if (text.empty()) return "";
  const auto address = HostAndMaybePort::parse(text);
  if (!address || address->host == "0.0.0.0" || address->host == "::") return std::nullopt;
  return std::string{text};
}

std::optional<std::string> OtherAddress::parse(View text) {
  if (text.empty() || is_keyword(text, "NO ONE")) return "";
  const size_t space = text.find(' ');
  const auto address = HostAndMaybePort::parse(text.substr(0, space));
  if (!address || address->port.has_value() == (space != View::npos)) return std::nullopt;
  const auto port = address->port ? *address->port : Count{1, UINT16_MAX}.parse(text.substr(space + 1));
  if (!port) return std::nullopt;
  return address->spell(static_cast<uint16_t>(*port));
}

std::string OtherAddress::print(const std::string& address) {
  const auto parts = HostPort::parse(address);
  return parts ? fmt::format("{} {}", parts->host, parts->port) : "";
}

}  // namespace millrace::server
