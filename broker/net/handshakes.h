#pragma once

#include <asio/io_context.hpp>
#include <asio/steady_timer.hpp>
#include <functional>
#include <list>

#include "broker/base/clock.h"
#include "broker/net/socket.h"
#include "broker/net/tls_stream.h"

namespace millrace {

/// The TLS clients that have yet to finish their handshakes. The engine knows nothing of them, so their number and
/// their time are bounded here.
class Handshakes {
 public:
  using OnComplete = std::function<void(Socket, std::unique_ptr<TlsStream>)>;

  Handshakes(asio::io_context& io, OnComplete on_complete) : timer_{io}, on_complete_{std::move(on_complete)} {}

  size_t size() const { return pending_.size(); }
  /// Whether another may start. If there are too many, it gives up on the oldest, once that has had a fair time.
  bool make_room();
  void start(Socket socket, SSL_CTX& context);
  void give_up_all() { pending_.clear(); }

 private:
  struct Handshake;
  using List = std::list<std::shared_ptr<Handshake>>;

  void await(const std::shared_ptr<Handshake>& handshake, Socket::wait_type readiness);
  void step(const std::shared_ptr<Handshake>& handshake);
  void fail(Handshake& handshake, View fault);
  void watch_deadline();

  List pending_;  // The oldest is first.
  asio::steady_timer timer_;
  OnComplete on_complete_;
  Instant next_warning_;
};

}  // namespace millrace
