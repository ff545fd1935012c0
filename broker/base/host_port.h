#pragma once

#include <optional>

#include "broker/base/text.h"

namespace millrace {

/// The parts of a node's address, which is spelt HOST:PORT, with an IPv6 host in brackets.
struct HostPort {
  Bytes host;
  uint16_t port = 0;

  static std::optional<HostPort> parse(View address) {
    const size_t colon = address.rfind(':');
    if (colon == View::npos) return std::nullopt;
    View host = address.substr(0, colon);
    const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
    if (is_bracketed) host = host.substr(1, host.size() - 2);
    constexpr View in_names = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_";
    const View allowed = is_bracketed ? "0123456789abcdefABCDEF:." : in_names;
    if (host.empty() || host.size() > 253 || host.find_first_not_of(allowed) != View::npos) return std::nullopt;
    const int64_t port = parse_integer(address.substr(colon + 1)).value_or(0);
    if (port < 1 || port > UINT16_MAX) return std::nullopt;
    return HostPort{Bytes{host}, static_cast<uint16_t>(port)};
  }

  Bytes spell() const { return (host.find(':') == Bytes::npos ? host : '[' + host + ']') + ':' + std::to_string(port); }
};

}  // namespace millrace
