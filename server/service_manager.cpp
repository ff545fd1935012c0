#include "server/service_manager.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstddef>
#include <cstdlib>

namespace millrace::server {

// It is one datagram. To build with libsystemd would first upgrade the builder's systemd to the same version.
void notify_service_manager(View state) {
  const char* const path = std::getenv("NOTIFY_SOCKET");
  if (path == nullptr) return;
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t size = offsetof(sockaddr_un, sun_path) + View{path}.copy(address.sun_path, sizeof address.sun_path);
  if (path[0] == '@') address.sun_path[0] = '\0';
  const int sender = ::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  ::sendto(sender, state.data(), state.size(), 0, reinterpret_cast<sockaddr*>(&address), static_cast<socklen_t>(size));
  ::close(sender);
}

}  // namespace millrace::server
