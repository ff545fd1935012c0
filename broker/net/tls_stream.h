#pragma once

#include <openssl/bio.h>

#include <memory>
#include <span>

#include "broker/base/bytes.h"

namespace millrace {

/// One end of TLS, on a socket that it does not own. Nothing here waits.
///
/// All that is encrypted gathers in one buffer until `flush`, so that several records leave in one write.
class TlsStream {
 public:
  static constexpr size_t record_size = 16 * kib;

  enum class State : uint8_t { open, ended, failed };

  TlsStream(SSL_CTX& context, int socket);
  TlsStream(const TlsStream&) = delete;

  /// `ended` means that the peer will send no more, but may still read.
  State state() const { return state_; }
  /// Why the state is `failed`.
  const Bytes& fault() const { return fault_; }

  /// Before the handshake: makes this the client's end, which accepts only a certificate for `host`, a name or an IP
  /// address. If the context has no authorities, the system's count.
  void call(const Bytes& host);
  /// Goes on with the handshake, and returns whether it is complete.
  bool shake_hands();
  /// The common name of the client's certificate. Empty unless that was verified, and has exactly one.
  Bytes client_name() const;

  /// Decrypts what has arrived, and returns how much of `room` that filled.
  size_t read(std::span<char> room);
  /// Whether `read` has more to give even if the socket has not.
  bool holds_input() const { return holds_input_; }

  /// Makes one record of at most `record_size` bytes.
  void encrypt(View bytes);
  /// Sends what it can, and returns whether that was all.
  bool flush();
  bool is_flushed() const { return unsent_.empty(); }
  size_t unsent() const { return unsent_.size(); }
  /// Tells the peer that nothing was cut off, if that is so.
  void say_goodbye();

 private:
  static BIO_METHOD* socket_method();
  int receive(char* room, size_t size);
  /// Notes what it means that an operation gave `result`, and returns whether it was a success.
  bool check(int result);
  void fail(Bytes fault);

  std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
  int socket_;
  size_t allowance_ = 0;  // What may still be taken from the socket in this turn.
  Bytes unsent_;
  Bytes fault_;
  State state_ = State::open;
  bool holds_input_ = false;
};

/// The first cause among this thread's OpenSSL errors, all of which are then forgotten.
Bytes take_tls_error();

}  // namespace millrace
