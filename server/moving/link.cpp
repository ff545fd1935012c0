#include "server/moving/link.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

#include "broker/base/text.h"
#include "server/moving/orders.h"

namespace millrace::moving {
namespace {

constexpr std::chrono::seconds time_to_connect{10};
constexpr std::chrono::seconds longest_silence{60};
constexpr std::chrono::milliseconds longest_sleep{100};
constexpr size_t read_size = 256 * kib;
constexpr size_t longest_line = 4 * kib;
constexpr size_t longest_reply = mib;

Bytes printable(View text) { return absl::CHexEscape({text.data(), std::min<size_t>(text.size(), 200)}); }

// The first error is the cause, and the others say who passed it on.
Bytes take_cause() {
  const int system_error = errno;
  const unsigned long error = ERR_get_error();
  ERR_clear_error();
  if (error == 0)
    return system_error == 0 ? "the connection was closed" : std::generic_category().message(system_error);
  if (ERR_SYSTEM_ERROR(error)) return std::generic_category().message(ERR_GET_REASON(error));
  if (ERR_GET_LIB(error) == ERR_LIB_BIO && ERR_GET_REASON(error) == ERR_R_SYS_LIB) return "the host is not known";
  const char* reason = ERR_reason_error_string(error);
  return reason != nullptr ? reason : "an error in TLS";
}

void require_loaded(int result, const Bytes& path) {
  if (result != 1) throw std::runtime_error{fmt::format("cannot use {}: {}", path, take_cause())};
}

}  // namespace

void Link::Close::operator()(BIO* stream) const { BIO_free_all(stream); }

Link::Link(const Address& address) : name_{address.name()}, stream_{BIO_new_connect(name_.c_str())} {
  if (!stream_) fail("connect to");
  BIO_set_conn_mode(stream_.get(), BIO_SOCK_NONBLOCK | BIO_SOCK_NODELAY | BIO_SOCK_KEEPALIVE);
  connect();
  if (address.uses_tls) start_tls(address);
  if (!address.password.empty() || !address.user.empty()) log_in(address);
}

void Link::connect() {
  const Instant deadline = Timer::now() + time_to_connect;
  while (errno = 0, BIO_do_connect(stream_.get()) <= 0) {
    if (!wait_to_retry("connect to", deadline)) throw LinkError{fmt::format("cannot connect to {}: no answer", name_)};
  }
  ERR_clear_error();  // Of the host's addresses that were tried first.
}

void Link::start_tls(const Address& address) {
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> owner{SSL_CTX_new(TLS_client_method()), SSL_CTX_free};
  SSL_CTX* const context = owner.get();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  if (address.ca_file.empty()) {
    SSL_CTX_set_default_verify_paths(context);
  } else {
    require_loaded(SSL_CTX_load_verify_file(context, address.ca_file.c_str()), address.ca_file);
  }
  if (!address.cert_file.empty()) {
    require_loaded(SSL_CTX_use_certificate_chain_file(context, address.cert_file.c_str()), address.cert_file);
    require_loaded(SSL_CTX_use_PrivateKey_file(context, address.key_file.c_str(), SSL_FILETYPE_PEM), address.key_file);
  }
  stream_.reset(BIO_push(BIO_new_ssl(context, 1), stream_.release()));
  SSL* session = nullptr;
  BIO_get_ssl(stream_.get(), &session);
  if (session == nullptr || SSL_set1_host(session, address.host.c_str()) != 1) fail("start TLS with");
  SSL_set_tlsext_host_name(session, address.host.c_str());
  connect();
}

void Link::log_in(const Address& address) {
  address.user.empty() ? send({"AUTH", address.password}) : send({"AUTH", address.user, address.password});
  const Bytes reply = take_line();
  if (reply == "+OK") return;
  // The rest of an error may quote the password.
  const Bytes code = reply.substr(1, reply.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ", 1) - 1);
  throw LinkError{fmt::format("{} refuses the user or password ({})", name_, code)};
}

void Link::fail(View action) const {
  Bytes cause = take_cause();
  if (SSL* session = nullptr; stream_ && BIO_get_ssl(stream_.get(), &session) > 0) {
    const long verdict = SSL_get_verify_result(session);
    if (verdict != X509_V_OK) cause += fmt::format(" ({})", X509_verify_cert_error_string(verdict));
  }
  throw LinkError{fmt::format("cannot {} {}: {}", action, name_, cause)};
}

// Follows a call on the stream that has not worked. Returns false at the deadline.
bool Link::wait_to_retry(View action, Instant deadline) {
  if (!BIO_should_retry(stream_.get())) fail(action);
  pollfd socket{.fd = static_cast<int>(BIO_get_fd(stream_.get(), nullptr)), .events = POLLOUT};
  if (BIO_should_read(stream_.get())) socket.events = POLLIN;
  for (Duration left; (left = deadline - Timer::now()) > Duration{};) {
    stop_if_asked();
    const auto sleep = std::min(std::chrono::ceil<std::chrono::milliseconds>(left), longest_sleep);
    if (::poll(&socket, 1, static_cast<int>(sleep.count())) > 0) return true;
  }
  return false;
}

void Link::send(std::initializer_list<View> words) {
  Bytes request = fmt::format("*{}\r\n", words.size());
  for (const View word : words) request += fmt::format("${}\r\n{}\r\n", word.size(), word);
  const Instant deadline = Timer::now() + longest_silence;
  for (View rest = request; !rest.empty();) {
    size_t sent = 0;
    errno = 0;
    if (BIO_write_ex(stream_.get(), rest.data(), rest.size(), &sent) == 1) {
      rest.remove_prefix(sent);
    } else if (!wait_to_retry("write to", deadline)) {
      throw LinkError{name_ + " takes no input"};
    }
  }
}

bool Link::receive(Duration wait) {
  const Instant deadline = Timer::now() + wait;
  size_t size = 0;
  while (errno = 0, BIO_read_ex(stream_.get(), received_.room(read_size), read_size, &size) != 1) {
    if (wait_to_retry("read from", deadline)) continue;
    if (Timer::now() - heard_at_ > longest_silence) throw LinkError{name_ + " has sent nothing for a minute"};
    return false;
  }
  received_.advance(size);
  heard_at_ = Timer::now();
  return true;
}

void Link::receive_more() {
  heard_at_ = Timer::now();
  while (!receive(longest_silence)) continue;
}

Bytes Link::take_line() {
  for (;;) {
    const size_t end = received_.view().substr(0, longest_line).find('\n');
    if (end == View::npos) {
      if (received_.size() >= longest_line) throw LinkError{name_ + " does not speak as Redis does"};
      receive_more();
      continue;
    }
    Bytes line{received_.view().substr(0, end)};
    received_.drop_front(end + 1);
    if (line.ends_with('\r')) line.pop_back();
    if (!line.empty()) return line;
  }
}

Bytes Link::ask(std::initializer_list<View> words) {
  send(words);
  const Bytes line = take_line();
  const View rest = View{line}.substr(1);
  if (line.front() == '+') return Bytes{rest};
  if (line.front() == '-') throw LinkError{fmt::format("{} refuses {}: {}", name_, *words.begin(), printable(rest))};
  const size_t size = line.front() == '$' ? parse_integer(rest).value_or(-1) : SIZE_MAX;
  if (size > longest_reply) throw LinkError{name_ + " does not speak as Redis does"};
  while (received_.size() < size + 2) receive_more();
  Bytes reply{received_.view().substr(0, size)};
  received_.drop_front(size + 2);
  return reply;
}

}  // namespace millrace::moving
