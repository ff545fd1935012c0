#pragma once

#include <sys/types.h>

#include <asio/basic_socket_acceptor.hpp>
#include <asio/io_context.hpp>
#include <asio/steady_timer.hpp>
#include <filesystem>
#include <functional>

#include "broker/net/socket.h"

namespace millrace {

/// A socket that clients connect to. The constructors throw std::system_error if they cannot have it.
class Listener {
 public:
  Listener(asio::io_context& io, const std::string& address, uint16_t port);
  /// A Unix socket. It replaces one that a dead server left, and nothing else.
  Listener(asio::io_context& io, const std::string& path, std::filesystem::perms permissions);
  Listener(const Listener&) = delete;
  ~Listener() { close(); }

  Endpoint endpoint() const { return acceptor_.local_endpoint(); }

  /// Passes each client to `admit`. While `has_room` says no, they wait in the kernel's queue.
  void start(std::function<void(Socket)> admit, std::function<bool()> has_room = [] { return true; });
  /// Also removes a Unix socket's file.
  void close();

 private:
  void accept();
  void accept_later();

  asio::basic_socket_acceptor<asio::generic::stream_protocol> acceptor_;
  asio::steady_timer retry_;
  std::function<void(Socket)> admit_;
  std::function<bool()> has_room_;
  bool is_failing_ = false;
  std::string path_;
  ino_t inode_ = 0;
};

}  // namespace millrace
