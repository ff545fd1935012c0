#include "server/moving/address.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "broker/base/text.h"

namespace millrace::moving {
namespace {

[[noreturn]] void reject_url(View fault) {
  throw std::invalid_argument{
      fmt::format("{}; the form is redis://[[USER]:PASSWORD@]HOST[:PORT], or rediss://", fault)};
}

Bytes decode_percents(View text) {
  Bytes decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<uint8_t>(text[i]);
    if (byte == '%') {
      const View digits = text.substr(i + 1, 2);
      if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin() != 2) {
        reject_url("a % in the URL must be written %25");
      }
      i += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

void take_login(View& url, Address& address) {
  const size_t at = url.rfind('@');
  if (at == View::npos) return;
  const View login = url.substr(0, at);
  url.remove_prefix(at + 1);
  // As for redis-cli, a lone word is the password.
  const size_t colon = login.find(':');
  if (colon != View::npos) address.user = decode_percents(login.substr(0, colon));
  address.password = decode_percents(login.substr(colon + 1));
}

void take_place(View place, Address& address) {
  if (const size_t colon = place.rfind(':'); colon != View::npos && !place.ends_with(']')) {
    const auto port = parse_integer(place.substr(colon + 1));
    if (!port || *port < 1 || *port > UINT16_MAX) reject_url("the URL's port is not a number from 1 to 65535");
    address.port = static_cast<uint16_t>(*port);
    place = place.substr(0, colon);
  }
  const bool is_ipv6 = place.starts_with('[') && place.ends_with(']');
  address.host = is_ipv6 ? place.substr(1, place.size() - 2) : place;
  const View signs = is_ipv6 ? ":.%" : ".-_";
  const auto fits = [&](char letter) { return absl::ascii_isalnum(letter) || signs.find(letter) != View::npos; };
  if (address.host.empty() || !std::ranges::all_of(address.host, fits)) reject_url("the URL has no sound host");
}

}  // namespace

Address Address::parse(View url) {
  constexpr View separator = "://";
  Address address;
  const View scheme = url.substr(0, url.find(separator));
  address.uses_tls = is_keyword(scheme, "REDISS") || is_keyword(scheme, "VALKEYS");
  const bool is_plain = is_keyword(scheme, "REDIS") || is_keyword(scheme, "VALKEY");
  if (scheme == url || !(is_plain || address.uses_tls)) reject_url("the URL has an unknown scheme");
  url.remove_prefix(scheme.size() + separator.size());
  take_login(url, address);

  // An application's URL often names its database. A replica gets them all.
  const View place = url.substr(0, url.find('/'));
  if (url.find_first_not_of("0123456789", place.size() + 1) != View::npos) reject_url("the URL has a path or options");
  take_place(place, address);
  return address;
}

Bytes Address::name() const {
  return host.find(':') == Bytes::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

}  // namespace millrace::moving
