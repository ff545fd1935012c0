#include "server/group/ports.h"

#include <arpa/inet.h>

#include <algorithm>

namespace millrace::group {

std::optional<uint16_t> ReservedPorts::reserve(uint16_t port) {
  if (std::ranges::count(ports_, port) > 0) return std::nullopt;
  Descriptor holder{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "cannot make a socket"};
  const auto share = [&, yes = 1] { ::setsockopt(holder.number(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes); };
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (port != 0) share();  // The last run's connections may linger on it.
  if (::bind(holder.number(), generic, size) != 0) {
    if (errno == EADDRINUSE && port != 0) return std::nullopt;
    throw_errno("cannot use port " + std::to_string(port));
  }
  share();
  ::getsockname(holder.number(), generic, &size);
  sockets_.push_back(std::move(holder));
  return ports_.emplace_back(ntohs(address.sin_port));
}

uint16_t ReservedPorts::reserve_or_any(uint16_t preferred) {
  const auto port = reserve(preferred);
  return port ? *port : reserve(0).value();
}

}  // namespace millrace::group
