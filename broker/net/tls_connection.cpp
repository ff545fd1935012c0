#include "broker/net/tls_connection.h"

#include <asio/post.hpp>

namespace millrace {
namespace {

constexpr size_t most_encrypted_per_write = 4 * TlsStream::record_size;
constexpr int most_encrypted_writes_per_turn = 16;
// Enough to fill a record with published messages, each of which may be a piece.
constexpr size_t most_pieces_encrypted = 512;

}  // namespace

TlsConnection::TlsConnection(Socket socket, std::unique_ptr<TlsStream> stream, Engine& engine, Served& served)
    : Connection{std::move(socket), engine, served}, stream_{std::move(stream)} {}

void TlsConnection::start_read(std::shared_ptr<Connection> self) {
  auto turn = [this, self = std::move(self)](std::error_code error = {}) mutable { take_turn(std::move(self), error); };
  if (stream_->holds_input() || stream_->state() != TlsStream::State::open) {
    asio::post(socket().get_executor(), std::move(turn));
  } else {
    socket().async_wait(Socket::wait_read, std::move(turn));
  }
}

void TlsConnection::take_turn(std::shared_ptr<Connection> self, std::error_code error) {
  using enum TlsStream::State;
  if (!is_open()) return;
  size_t size = 0;
  if (stream_->state() == open && !session().is_running()) size = stream_->read(session().input_room());
  // OpenSSL may have had something to answer.
  if (!stream_->is_flushed()) session().request_send();
  // An end that came after data is told in the next turn.
  if (size == 0 && stream_->state() == ended) error = asio::error::eof;
  if (stream_->state() == failed) error = asio::error::connection_reset;
  on_read(std::move(self), error, size);
}

std::error_code TlsConnection::write(Output& output, size_t size) {
  for (int writes = 0;; ++writes) {
    const bool has_left = stream_->flush();
    if (stream_->state() == TlsStream::State::failed) return asio::error::connection_reset;
    if (!has_left) return asio::error::would_block;
    output.consume(encrypted_);
    size -= std::exchange(encrypted_, 0);
    if (size == 0) return {};
    if (writes == most_encrypted_writes_per_turn) return asio::error::would_block;
    encrypted_ = encrypt(output, std::min(size, most_encrypted_per_write));
  }
}

// A record has a cost of its own, so small pieces are joined to fill one.
size_t TlsConnection::encrypt(Output& output, size_t size) {
  static thread_local std::array<View, most_pieces_encrypted> pieces;
  static thread_local Bytes joined;
  const size_t count = output.gather(pieces, size);
  View bytes = pieces.front();
  if (count > 1) {
    joined.clear();
    for (const View piece : std::span{pieces}.first(count)) joined += piece;
    bytes = joined;
  }
  for (size_t at = 0; at < bytes.size(); at += TlsStream::record_size) {
    stream_->encrypt(bytes.substr(at, TlsStream::record_size));
  }
  return bytes.size();
}

bool TlsConnection::has_hung_up() {
  return !stream_ || stream_->state() != TlsStream::State::open || Connection::has_hung_up();
}

void TlsConnection::close() {
  if (stream_) stream_->say_goodbye();
  Connection::close();
}

}  // namespace millrace
