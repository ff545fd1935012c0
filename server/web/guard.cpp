#include "server/web/guard.h"

#include <absl/strings/ascii.h>
#include <arpa/inet.h>

#include <algorithm>

namespace millrace::web {
namespace {

Bytes lowered(View text) { return absl::AsciiStrToLower({text.data(), text.size()}); }

bool is_address(int family, View text) {
  in6_addr parsed{};
  return text.find('\0') == View::npos && inet_pton(family, Bytes{text}.c_str(), &parsed) == 1;
}

// Whoever owns a name can point it at this machine, and their pages would then count as the dashboard's own. Nobody
// can do that with an address.
bool is_own_host(View host, std::span<const std::string> hosts) {
  if (const size_t colon = host.find_last_not_of("0123456789"); colon != View::npos && host[colon] == ':') {
    host = host.substr(0, colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) return is_address(AF_INET6, host.substr(1, host.size() - 2));
  if (host.ends_with('.')) host.remove_suffix(1);
  return is_address(AF_INET, host) || host == "localhost" || std::ranges::find(hosts, host) != hosts.end();
}

bool comes_from_elsewhere(const Request& request, const Bytes& host) {
  // The scheme may be a proxy's.
  if (const auto origin = request.header("origin")) {
    if (const Bytes given = lowered(*origin); given != "http://" + host && given != "https://" + host) return true;
  }
  const View site = request.header("sec-fetch-site").value_or("none");
  const bool follows_link =
      request.method == "GET" && request.path == "/" && request.header("sec-fetch-dest") == "document";
  return site != "none" && site != "same-origin" && !follows_link;
}

}  // namespace

void check_provenance(const Request& request, std::span<const std::string> hosts) {
  // Browsers always name the host. Health checks may not.
  const Bytes host = lowered(request.header("host").value_or("localhost"));
  if (!is_own_host(host, hosts)) {
    throw HttpError{status::forbidden, "This server does not answer to that name. If it should, add it to http-hosts."};
  }
  if (comes_from_elsewhere(request, host)) throw HttpError{status::forbidden, "Requests from other sites are refused."};
  // A form cannot set a header, and another site's script may not without a consent that is never given.
  if (request.method != "GET" && request.header("x-requested-with") != "millrace") {
    throw HttpError{status::forbidden, "An action needs the header X-Requested-With: millrace."};
  }
}

void add_protective_headers(Response& response) {
  response.headers.insert(
      response.headers.end(),
      {{"Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"},
       {"Cross-Origin-Resource-Policy", "same-origin"},
       {"X-Content-Type-Options", "nosniff"},
       {"Referrer-Policy", "same-origin"},
       {"Cache-Control", "no-store"}});
}

}  // namespace millrace::web
