#include "broker/net/listener.h"

#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <asio/ip/tcp.hpp>
#include <asio/ip/v6_only.hpp>
#include <asio/local/stream_protocol.hpp>

namespace millrace {
namespace {

constexpr std::chrono::milliseconds accept_retry_delay{100};

ino_t inode_of(const std::string& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

void remove_if_stale(asio::io_context& io, const Endpoint& endpoint) {
  const std::string path = to_string(endpoint);
  const auto status = std::filesystem::symlink_status(path);
  if (!exists(status)) return;
  if (!is_socket(status)) throw std::system_error{std::make_error_code(std::errc::file_exists)};
  // Asio's own connect would wait for a server whose queue is full.
  Socket probe{io, endpoint.protocol()};
  probe.non_blocking(true);
  const auto size = static_cast<socklen_t>(endpoint.size());
  if (::connect(probe.native_handle(), endpoint.data(), size) != 0 && errno == ECONNREFUSED) {
    std::filesystem::remove(path);
  }
}

}  // namespace

Listener::Listener(asio::io_context& io, const std::string& address, uint16_t port) : acceptor_{io}, retry_{io} {
  const asio::ip::tcp::endpoint endpoint{asio::ip::make_address(address), port};
  acceptor_.open(endpoint.protocol());
  acceptor_.set_option(Socket::reuse_address{true});
  if (endpoint.address().is_v6()) acceptor_.set_option(asio::ip::v6_only{true});
  acceptor_.bind(endpoint);
}

Listener::Listener(asio::io_context& io, const std::string& path, std::filesystem::perms permissions)
    : acceptor_{io}, retry_{io} {
  const Endpoint endpoint{asio::local::stream_protocol::endpoint{path}};
  remove_if_stale(io, endpoint);
  acceptor_.open(endpoint.protocol());
  acceptor_.bind(endpoint);
  path_ = path;
  inode_ = inode_of(path);
  // Nobody can connect before `listen`. That comes at once, or the socket would look stale while the data loads.
  std::filesystem::permissions(path, permissions);
  acceptor_.listen();
}

void Listener::start(std::function<void(Socket)> admit, std::function<bool()> has_room) {
  admit_ = std::move(admit);
  has_room_ = std::move(has_room);
  acceptor_.listen();
  accept();
}

void Listener::close() {
  if (!acceptor_.is_open()) return;
  if (!path_.empty() && inode_of(path_) == inode_) ::unlink(path_.c_str());
  std::error_code ignored;
  acceptor_.close(ignored);
}

void Listener::accept() {
  if (!acceptor_.is_open()) return;
  if (!has_room_()) {
    accept_later();
    return;
  }
  acceptor_.async_accept([this](std::error_code error, Socket socket) {
    if (!acceptor_.is_open()) return;
    const bool was_failing = std::exchange(is_failing_, bool{error});
    if (!error) {
      admit_(std::move(socket));
      accept();
      return;
    }
    // Most likely out of descriptors, and trying again at once would spin.
    if (!was_failing) spdlog::warn("Cannot accept connections for now: {}", error.message());
    accept_later();
  });
}

void Listener::accept_later() {
  retry_.expires_after(accept_retry_delay);
  retry_.async_wait([this](std::error_code /*error*/) { accept(); });
}

}  // namespace millrace
