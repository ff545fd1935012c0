#include "broker/net/tls_stream.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <system_error>
#include <utility>

namespace millrace {
namespace {

// Some messages get an answer from OpenSSL itself, which a peer could ask for without end and never read.
constexpr size_t most_unsent_records = 256 * kib;

// Reading them takes a while, so it is put off until a node needs them.
X509_STORE* system_authorities() {
  static X509_STORE* const store = [] {
    X509_STORE* const made = X509_STORE_new();
    if (made == nullptr) throw std::bad_alloc{};
    X509_STORE_set_default_paths(made);
    return made;
  }();
  return store;
}

}  // namespace

Bytes take_tls_error() {
  const unsigned long error = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(error)) return std::generic_category().message(ERR_GET_REASON(error));
  const char* const reason = ERR_reason_error_string(error);
  return reason == nullptr ? "no reason was given" : reason;
}

BIO_METHOD* TlsStream::socket_method() {
  static BIO_METHOD* const method = [] {
    BIO_METHOD* const made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "millrace");
    BIO_meth_set_read(made, [](BIO* bio, char* room, int size) {
      const int count = static_cast<TlsStream*>(BIO_get_data(bio))->receive(room, size);
      BIO_clear_retry_flags(bio);
      if (count < 0) BIO_set_retry_read(bio);
      return count;
    });
    BIO_meth_set_write(made, [](BIO* bio, const char* bytes, int size) {
      static_cast<TlsStream*>(BIO_get_data(bio))->unsent_.append(bytes, size);
      return size;
    });
    BIO_meth_set_ctrl(made, [](BIO*, int request, long, void*) -> long { return request == BIO_CTRL_FLUSH; });
    return made;
  }();
  return method;
}

TlsStream::TlsStream(SSL_CTX& context, int socket) : ssl_{SSL_new(&context), SSL_free}, socket_{socket} {
  BIO* const bio = ssl_ ? BIO_new(socket_method()) : nullptr;
  if (bio == nullptr) throw std::bad_alloc{};
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl_.get(), bio, bio);
  SSL_set_mode(ssl_.get(), SSL_MODE_RELEASE_BUFFERS);
  SSL_set_read_ahead(ssl_.get(), 1);
  SSL_set_accept_state(ssl_.get());
}

// To OpenSSL, the socket's end is only a pause. Many clients close it with no word in TLS, and RESP shows by itself
// whether a request is whole.
int TlsStream::receive(char* room, size_t size) {
  if (allowance_ == 0) return -1;
  const ssize_t count = ::recv(socket_, room, std::min(size, allowance_), MSG_DONTWAIT);
  if (count > 0) {
    allowance_ -= count;
    return static_cast<int>(count);
  }
  if (count == 0) {
    if (state_ == State::open) state_ = State::ended;
  } else if (errno != EAGAIN) {
    fail(std::generic_category().message(errno));
  }
  return -1;
}

void TlsStream::fail(Bytes fault) {
  if (std::exchange(state_, State::failed) != State::failed) fault_ = std::move(fault);
}

bool TlsStream::check(int result) {
  if (unsent_.size() > most_unsent_records) fail("the peer does not read");
  if (result > 0) return true;
  const int error = SSL_get_error(ssl_.get(), result);
  if (error == SSL_ERROR_ZERO_RETURN) {
    state_ = State::ended;
  } else if (error != SSL_ERROR_WANT_READ) {
    const long verdict = SSL_get_verify_result(ssl_.get());
    const Bytes cause = take_tls_error();
    fail(verdict == X509_V_OK ? cause : cause + ": " + X509_verify_cert_error_string(verdict));
  }
  return false;
}

void TlsStream::call(const Bytes& host) {
  SSL* const ssl = ssl_.get();
  SSL_set_connect_state(ssl);
  SSL_set_verify(ssl, SSL_VERIFY_PEER, nullptr);
  if (sk_X509_OBJECT_num(X509_STORE_get0_objects(SSL_CTX_get_cert_store(SSL_get_SSL_CTX(ssl)))) == 0) {
    SSL_set1_verify_cert_store(ssl, system_authorities());
  }
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host.c_str()) == 1) return;
  if (SSL_set1_host(ssl, host.c_str()) != 1 || SSL_set_tlsext_host_name(ssl, host.c_str()) != 1) fail(take_tls_error());
}

bool TlsStream::shake_hands() {
  ERR_clear_error();
  allowance_ = record_size;
  const bool is_complete = check(SSL_do_handshake(ssl_.get()));
  holds_input_ = is_complete && SSL_has_pending(ssl_.get()) == 1;
  return is_complete;
}

Bytes TlsStream::client_name() const {
  const X509* const certificate = SSL_get0_peer_certificate(ssl_.get());
  if (certificate == nullptr || SSL_get_verify_result(ssl_.get()) != X509_V_OK) return {};
  const X509_NAME* const subject = X509_get_subject_name(certificate);
  const int place = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (place < 0 || X509_NAME_get_index_by_NID(subject, NID_commonName, place) >= 0) return {};
  unsigned char* text = nullptr;
  const int size = ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, place)));
  if (size < 0) return {};
  Bytes name(reinterpret_cast<const char*>(text), size);
  OPENSSL_free(text);
  return name;
}

size_t TlsStream::read(std::span<char> room) {
  ERR_clear_error();
  // Records can be empty of data, so the room alone would not end the turn.
  allowance_ = room.size() + record_size;
  size_t size = 0;
  do {
    size_t count = 0;
    const bool has_read = check(SSL_read_ex(ssl_.get(), room.data() + size, room.size() - size, &count));
    size += has_read ? count : 0;
    holds_input_ = has_read && SSL_has_pending(ssl_.get()) == 1;
  } while (holds_input_ && size < room.size());
  return size;
}

void TlsStream::encrypt(View bytes) {
  ERR_clear_error();
  if (SSL_write(ssl_.get(), bytes.data(), static_cast<int>(bytes.size())) <= 0) fail(take_tls_error());
}

bool TlsStream::flush() {
  if (unsent_.empty()) return true;
  const ssize_t count = ::send(socket_, unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count < 0 && errno != EAGAIN) fail(std::generic_category().message(errno));
  // An idle connection holds no buffer.
  if (count > 0) unsent_.substr(count).swap(unsent_);
  return unsent_.empty();
}

void TlsStream::say_goodbye() {
  if (state_ == State::failed || !unsent_.empty()) return;
  SSL_shutdown(ssl_.get());
  ERR_clear_error();
  flush();
}

}  // namespace millrace
