#include "broker/net/handshakes.h"

#include <spdlog/spdlog.h>

namespace millrace {
namespace {

constexpr size_t most_handshakes = 512;
constexpr std::chrono::seconds handshake_deadline{10};
constexpr std::chrono::seconds crowded_handshake_deadline{2};
// Anyone can fail a handshake, and must not fill the disk by it.
constexpr std::chrono::seconds between_handshake_warnings{10};

}  // namespace

struct Handshakes::Handshake {
  Socket socket;
  std::unique_ptr<TlsStream> stream;
  std::string address = remote_address(socket);
  Instant started = Instant::clock::now();
  List::iterator place;
};

bool Handshakes::make_room() {
  if (pending_.size() < most_handshakes) return true;
  if (Instant::clock::now() < pending_.front()->started + crowded_handshake_deadline) return false;
  fail(*pending_.front(), "it took too long while others were waiting");
  return true;
}

void Handshakes::start(Socket socket, SSL_CTX& context) {
  auto stream = std::make_unique<TlsStream>(context, socket.native_handle());
  const auto handshake = std::make_shared<Handshake>(Handshake{std::move(socket), std::move(stream)});
  handshake->place = pending_.insert(pending_.end(), handshake);
  if (pending_.size() == 1) watch_deadline();
  await(handshake, Socket::wait_read);
}

void Handshakes::await(const std::shared_ptr<Handshake>& handshake, Socket::wait_type readiness) {
  handshake->socket.async_wait(readiness, [this, weak = std::weak_ptr{handshake}](std::error_code /*error*/) {
    if (const auto pending = weak.lock()) step(pending);
  });
}

void Handshakes::step(const std::shared_ptr<Handshake>& handshake) {
  TlsStream& stream = *handshake->stream;
  const bool is_complete = stream.shake_hands();
  const bool is_flushed = stream.flush();  // After a failure, this sends the alert that explains it.
  if (stream.state() == TlsStream::State::failed) {
    fail(*handshake, stream.fault());
  } else if (stream.state() == TlsStream::State::ended) {
    pending_.erase(handshake->place);  // Health checks do this.
  } else if (is_complete && is_flushed) {
    pending_.erase(handshake->place);
    on_complete_(std::move(handshake->socket), std::move(handshake->stream));
  } else {
    await(handshake, is_flushed ? Socket::wait_read : Socket::wait_write);
  }
}

void Handshakes::fail(Handshake& handshake, View fault) {
  const Instant now = Instant::clock::now();
  const bool warns = now >= next_warning_;
  if (warns) next_warning_ = now + between_handshake_warnings;
  // That is what OpenSSL makes of a first request in RESP.
  const View hint = fault == "wrong version number" ? "; is the client set up for TLS?" : "";
  spdlog::log(warns ? spdlog::level::warn : spdlog::level::debug, "The TLS handshake with {} failed: {}{}",
              handshake.address, fault, hint);
  pending_.erase(handshake.place);
}

void Handshakes::watch_deadline() {
  timer_.expires_at(pending_.front()->started + handshake_deadline);
  timer_.async_wait([this](std::error_code error) {
    if (error) return;
    while (!pending_.empty() && pending_.front()->started + handshake_deadline <= Instant::clock::now()) {
      fail(*pending_.front(), "it took too long");
    }
    if (!pending_.empty()) watch_deadline();
  });
}

}  // namespace millrace
