#include "broker/net/socket.h"

#include <asio/ip/tcp.hpp>
#include <asio/local/stream_protocol.hpp>
#include <cstring>
#include <sstream>

namespace millrace {
namespace {

using KeepAliveIdle = asio::detail::socket_option::integer<IPPROTO_TCP, TCP_KEEPIDLE>;
using KeepAliveInterval = asio::detail::socket_option::integer<IPPROTO_TCP, TCP_KEEPINTVL>;
using KeepAliveProbes = asio::detail::socket_option::integer<IPPROTO_TCP, TCP_KEEPCNT>;

constexpr int keep_alive_probes = 3;

template <class Protocol>
typename Protocol::endpoint endpoint_as(const Endpoint& endpoint) {
  typename Protocol::endpoint specific;
  std::memcpy(specific.data(), endpoint.data(), endpoint.size());
  specific.resize(endpoint.size());
  return specific;
}

bool is_unix(const Endpoint& endpoint) { return endpoint.protocol().family() == AF_UNIX; }

}  // namespace

std::string to_string(const Endpoint& endpoint) {
  if (is_unix(endpoint)) return endpoint_as<asio::local::stream_protocol>(endpoint).path();
  return (std::ostringstream{} << endpoint_as<asio::ip::tcp>(endpoint)).str();
}

uint16_t port_of(const Endpoint& endpoint) { return endpoint_as<asio::ip::tcp>(endpoint).port(); }

// These fail only if the client has already gone, which the first read reports.

std::string remote_address(const Socket& socket) {
  std::error_code ignored;
  const Endpoint endpoint = socket.remote_endpoint(ignored);
  return is_unix(endpoint) ? local_address(socket) : to_string(endpoint);
}

std::string local_address(const Socket& socket) {
  std::error_code ignored;
  const Endpoint endpoint = socket.local_endpoint(ignored);
  return to_string(endpoint) + (is_unix(endpoint) ? ":0" : "");
}

void prepare(Socket& socket, std::chrono::seconds keep_alive) {
  std::error_code error;
  socket.non_blocking(true, error);
  socket.set_option(asio::ip::tcp::no_delay{true}, error);
  if (error || keep_alive.count() == 0) return;  // A Unix socket has no such options.
  // A worker whose machine has died sends no end. Probing finds that out after twice the idle time.
  const auto idle = static_cast<int>(keep_alive.count());
  socket.set_option(Socket::keep_alive{true}, error);
  socket.set_option(KeepAliveIdle{idle}, error);
  socket.set_option(KeepAliveInterval{std::max(idle / keep_alive_probes, 1)}, error);
  socket.set_option(KeepAliveProbes{keep_alive_probes}, error);
}

}  // namespace millrace
