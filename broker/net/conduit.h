#pragma once

#include <asio/steady_timer.hpp>

#include "broker/engine/link.h"
#include "broker/net/byte_queue.h"
#include "broker/net/socket.h"
#include "broker/net/tls_stream.h"

namespace millrace {

/// What is behind a Link: a socket, plain or with TLS, and the bytes that wait at either end of it. It outlives its
/// link for a moment, to deliver what was sent last.
class Conduit : public std::enable_shared_from_this<Conduit> {
 public:
  explicit Conduit(const asio::any_io_executor& executor) : socket_{executor}, linger_timer_{executor} {}

  /// Call it once. The link must be destroyed before the executor's context.
  std::unique_ptr<Link> make_link();

  /// What was sent until now starts to leave. The socket must not block. `tls` is null, or has shaken hands.
  void attach(Socket socket, std::unique_ptr<TlsStream> tls);
  /// `early` is what the socket's last owner has already taken from it.
  void start_reading(View early = {});
  /// For good. Only the first cause counts.
  void close(Link::State state, Bytes fault);
  bool is_closed() const { return state_ != Link::State::open; }

 private:
  class Handle;

  void send(View first, View second);
  size_t unsent() const { return backlog_.size() + (tls_ ? tls_->unsent() : 0); }
  /// These return how much of the two pieces they have dealt with.
  size_t write(View first, View second);
  size_t write_plain(View first, View second);
  size_t write_encrypted(View first, View second);
  void stop_sending(Bytes fault);
  void flush();
  void await_room();

  void await_input();
  void read();
  size_t read_plain(std::span<char> room);
  size_t read_encrypted(std::span<char> room);

  void linger();

  Socket socket_;
  std::unique_ptr<TlsStream> tls_;
  asio::steady_timer linger_timer_;
  ByteQueue backlog_;
  ByteQueue input_;
  size_t window_ = Link::usual_window;
  Link::State state_ = Link::State::open;
  Bytes fault_;
  bool can_send_ = true;
  bool can_read_ = false;
  bool is_awaiting_room_ = false;
  bool is_awaiting_input_ = false;
  bool is_lingering_ = false;
};

}  // namespace millrace
