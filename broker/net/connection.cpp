#include "broker/net/connection.h"

#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "broker/engine/engine.h"
#include "broker/net/conduit.h"

namespace millrace {
namespace {

constexpr size_t max_pieces_per_write = 64;  // Asio's own limit.
constexpr int max_writes_per_turn = 8;
// Past this, a client whose requests are held is slowed by TCP. Below it, reading on shows a hang-up.
constexpr size_t max_input_while_held = 256 * kib;

}  // namespace

Connection::Connection(Socket socket, Engine& engine, Served& served)
    : socket_{std::move(socket)}, engine_{engine}, served_{served}, session_{engine, *this} {}

Session& Connection::start() {
  session_.address = remote_address(socket_);
  session_.local_address = local_address(socket_);
  while_open_ = shared_from_this();
  engine_.open(session_);
  read();
  return session_;
}

void Connection::read() {
  if (!is_open()) return;
  const bool has_enough = session_.is_held_by_pause() && session_.unread_input() > max_input_while_held;
  session_.is_running() || has_enough ? served_.push_back(while_open_) : start_read(while_open_);
}

void Connection::start_read(std::shared_ptr<Connection> self) {
  const std::span<char> room = session_.input_room();
  is_reading_ = true;
  socket_.async_read_some(asio::buffer(room.data(), room.size()),
                          [this, self = std::move(self), room](std::error_code error, size_t size) mutable {
                            is_reading_ = false;
                            if (heir_) return std::exchange(heir_, nullptr)->start_reading({room.data(), size});
                            on_read(std::move(self), error, size);
                          });
}

void Connection::on_read(std::shared_ptr<Connection> self, std::error_code error, size_t size) {
  if (!is_open()) return;
  if (!error) {
    if (size > 0) engine_.receive(session_, size);
    served_.push_back(std::move(self));
  } else if (error == asio::error::eof) {
    engine_.end_input(session_);
  } else {
    session_.drop();
  }
}

void Connection::send(Output& output, size_t size) {
  if (awaiting_room_) return;
  if (const std::error_code error = write(output, size)) {
    error == asio::error::would_block ? await_room() : session_.drop();
  }
}

std::error_code Connection::write(Output& output, size_t size) {
  for (int writes = 0; size > 0; ++writes) {
    std::array<View, max_pieces_per_write> pieces;
    const size_t count = output.gather(pieces, size);
    std::array<asio::const_buffer, max_pieces_per_write> buffers;
    size_t offered = 0;
    for (size_t i = 0; i < count; ++i) {
      buffers[i] = {pieces[i].data(), pieces[i].size()};
      offered += pieces[i].size();
    }

    std::error_code error;
    const size_t written = count == 1 ? socket_.write_some(buffers[0], error)
                                      : socket_.write_some(std::span{buffers.data(), count}, error);
    output.consume(written);
    size -= written;
    if (error) return error;
    if (size > 0 && (written < offered || writes + 1 == max_writes_per_turn)) return asio::error::would_block;
  }
  return {};
}

void Connection::await_room() {
  awaiting_room_ = true;
  socket_.async_wait(Socket::wait_write, [this, self = while_open_](std::error_code /*error*/) {
    awaiting_room_ = false;
    if (while_open_) session_.request_send();
  });
}

bool Connection::has_hung_up() {
  pollfd probe{.fd = socket_.native_handle(), .events = POLLRDHUP};
  return ::poll(&probe, 1, 0) > 0;
}

// Closing a socket with unread input resets it, which discards what the kernel has yet to send.
bool Connection::is_flushed() {
  int unacknowledged = 0;
  ::ioctl(socket_.native_handle(), SIOCOUTQ, &unacknowledged);
  return unacknowledged == 0;
}

std::unique_ptr<Link> Connection::hand_over() { return become_link(nullptr); }

std::unique_ptr<Link> Connection::become_link(std::unique_ptr<TlsStream> stream) {
  std::error_code ignored;
  socket_.cancel(ignored);
  const auto conduit = std::make_shared<Conduit>(socket_.get_executor());
  conduit->attach(std::move(socket_), std::move(stream));
  if (is_reading_) {
    heir_ = conduit;
  } else {
    conduit->start_reading();
  }
  return conduit->make_link();
}

void Connection::close() {
  std::error_code ignored;
  socket_.close(ignored);
  const auto self = std::move(while_open_);
}

}  // namespace millrace
