#include "broker/net/conduit.h"

#include <asio/post.hpp>

namespace millrace {
namespace {

constexpr size_t least_room_to_read = 128 * kib;
constexpr size_t most_moved_per_turn = 2 * mib;
constexpr int records_per_write = 4;
constexpr std::chrono::seconds longest_linger{3};
constexpr View closed_by_peer = "it closed the connection";

void skip_bytes(View& first, View& second, size_t count) {
  const size_t from_first = std::min(count, first.size());
  first.remove_prefix(from_first);
  second.remove_prefix(count - from_first);
  if (first.empty()) std::swap(first, second);
}

}  // namespace

class Conduit::Handle final : public Link {
 public:
  explicit Handle(std::shared_ptr<Conduit> conduit) : conduit_{std::move(conduit)} {}
  ~Handle() override { conduit_->linger(); }

  void send(View first, View second) override { conduit_->send(first, second); }
  size_t backlog() const override { return conduit_->unsent(); }
  View received() const override { return conduit_->input_.view(); }
  void consume(size_t size) override {
    conduit_->input_.consume(size);
    conduit_->await_input();
  }
  void set_window(size_t size) override {
    conduit_->window_ = size;
    conduit_->await_input();
  }
  State state() const override { return conduit_->state_; }
  Bytes fault() const override { return conduit_->fault_; }

 private:
  std::shared_ptr<Conduit> conduit_;
};

std::unique_ptr<Link> Conduit::make_link() { return std::make_unique<Handle>(shared_from_this()); }

void Conduit::attach(Socket socket, std::unique_ptr<TlsStream> tls) {
  socket_ = std::move(socket);
  tls_ = std::move(tls);
  flush();
}

void Conduit::start_reading(View early) {
  input_.append(early);
  can_read_ = true;
  await_input();
}

void Conduit::close(Link::State state, Bytes fault) {
  if (is_closed()) return;
  state_ = state;
  stop_sending(std::move(fault));
  std::error_code ignored;
  socket_.close(ignored);
  linger_timer_.cancel();
}

void Conduit::send(View first, View second) {
  if (can_send_ && socket_.is_open() && !is_awaiting_room_) skip_bytes(first, second, write(first, second));
  if (!can_send_) return;
  backlog_.append(first, second);
  await_room();
}

size_t Conduit::write(View first, View second) {
  return tls_ ? write_encrypted(first, second) : write_plain(first, second);
}

size_t Conduit::write_plain(View first, View second) {
  std::error_code error;
  const size_t count = socket_.write_some(std::array{asio::buffer(first), asio::buffer(second)}, error);
  if (error && error != asio::error::would_block) stop_sending(error.message());
  return count;
}

size_t Conduit::write_encrypted(View first, View second) {
  size_t count = 0;
  if (first.empty()) std::swap(first, second);
  while (tls_->flush() && !first.empty() && count < most_moved_per_turn) {
    for (int records = 0; records < records_per_write && !first.empty(); ++records) {
      View record = first.substr(0, TlsStream::record_size);
      // A record has a cost of its own, so a message's head shares one with what follows.
      static thread_local Bytes joined;
      if (record.size() < TlsStream::record_size && !second.empty()) {
        record = joined.assign(record).append(second.substr(0, TlsStream::record_size - record.size()));
      }
      tls_->encrypt(record);
      skip_bytes(first, second, record.size());
      count += record.size();
    }
  }
  if (tls_->state() == TlsStream::State::failed) stop_sending(tls_->fault());
  return count;
}

// The peer's last words may still be unread, so it is left to the reading to find the end.
void Conduit::stop_sending(Bytes fault) {
  if (!std::exchange(can_send_, false)) return;
  fault_ = std::move(fault);
  backlog_.consume(backlog_.size());
  std::error_code ignored;
  socket_.shutdown(Socket::shutdown_both, ignored);
}

void Conduit::flush() {
  if (!can_send_) return;
  const size_t count = write(backlog_.view(), {});
  if (!can_send_) return;
  backlog_.consume(count);
  await_room();
  if (!is_lingering_ || unsent() > 0) return;
  can_send_ = false;
  if (tls_) tls_->say_goodbye();
  std::error_code ignored;
  socket_.shutdown(Socket::shutdown_send, ignored);
}

void Conduit::await_room() {
  if (unsent() == 0 || !socket_.is_open() || std::exchange(is_awaiting_room_, true)) return;
  socket_.async_wait(Socket::wait_write, [this, self = shared_from_this()](std::error_code /*error*/) {
    is_awaiting_room_ = false;
    flush();
  });
}

// Only a handler adds to the input, which is what keeps views of it valid until the engine polls.
void Conduit::await_input() {
  if (!can_read_ || is_closed() || input_.size() >= window_ || std::exchange(is_awaiting_input_, true)) return;
  auto turn = [this, self = shared_from_this()](std::error_code /*error*/ = {}) {
    is_awaiting_input_ = false;
    read();
    await_input();
  };
  if (tls_ && (tls_->holds_input() || tls_->state() != TlsStream::State::open)) {
    asio::post(socket_.get_executor(), std::move(turn));
  } else {
    socket_.async_wait(Socket::wait_read, std::move(turn));
  }
}

void Conduit::read() {
  for (size_t total = 0; !is_closed() && input_.size() < window_ && total < most_moved_per_turn;) {
    std::span<char> room = input_.room(least_room_to_read);
    room = room.first(std::min(room.size(), window_ - input_.size()));
    const size_t count = tls_ ? read_encrypted(room) : read_plain(room);
    if (!is_lingering_) input_.advance(count);
    total += count;
    // TLS takes a record or so from the socket at a time, so only a full one says that more may be there.
    if (count < (tls_ ? TlsStream::record_size : room.size())) return;
  }
}

size_t Conduit::read_plain(std::span<char> room) {
  std::error_code error;
  const size_t count = socket_.read_some(asio::buffer(room.data(), room.size()), error);
  if (error && error != asio::error::would_block) {
    close(Link::State::closed, error == asio::error::eof ? Bytes{closed_by_peer} : error.message());
  }
  return count;
}

size_t Conduit::read_encrypted(std::span<char> room) {
  const size_t count = tls_->read(room);
  if (count == 0 && tls_->state() != TlsStream::State::open) {
    close(Link::State::closed, tls_->state() == TlsStream::State::ended ? Bytes{closed_by_peer} : tls_->fault());
  }
  if (can_send_) await_room();  // OpenSSL may have had something to answer.
  return count;
}

// Closing a socket with unread input resets it, which discards what the kernel has yet to send. So the peer is told
// that no more will come, and what it sends is dropped until it has closed its own end.
void Conduit::linger() {
  if (!socket_.is_open()) return close(Link::State::closed, {});
  is_lingering_ = true;
  input_.consume(input_.size());
  window_ = Link::usual_window;
  linger_timer_.expires_after(longest_linger);
  linger_timer_.async_wait(
      [this, self = shared_from_this()](std::error_code /*error*/) { close(Link::State::closed, {}); });
  flush();
  await_input();
}

}  // namespace millrace
