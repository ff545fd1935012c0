// The part of the engine that turns HTTP away. A web page, or a server that fetches a URL for a stranger, can send a
// request to a local port, and its headers and body would run as inline commands.

#include <spdlog/spdlog.h>

#include "broker/engine/engine.h"

namespace millrace {
namespace {

constexpr std::chrono::minutes time_between_http_reports{1};

bool is_http_line(Words words, bool is_first) {
  if (is_keyword(words[0], "POST") || is_keyword(words[0], "HOST:")) return true;
  if (!is_first || words.size() < 2) return false;
  // A line break smuggled into a URL parts the method from the version.
  constexpr std::array<View, 9> methods{"GET", "HEAD", "PUT", "DELETE", "OPTIONS", "PATCH", "TRACE", "CONNECT", "COPY"};
  const bool has_target = words[1].starts_with('/') || words[1].find("://") != View::npos;
  return (has_target && std::ranges::count(methods, words[0]) > 0) ||
         (words.size() > 2 && words.back().starts_with("HTTP/"));
}

}  // namespace

void Engine::refuse_if_http(const Session& session, Words words) {
  if (!is_http_line(words, session.last_command == nullptr)) return;
  ++stats_.http_refusals;
  if (const Instant now = clock_.monotonic(); !http_reported_ || now - *http_reported_ >= time_between_http_reports) {
    http_reported_ = now;
    spdlog::warn(
        "Closing client addr={}: it sent HTTP to the data port ({} have so far; this is said once a minute at most)",
        session.address, stats_.http_refusals);
  }
  throw ProtocolError{"this is not an HTTP port"};
}

}  // namespace millrace
