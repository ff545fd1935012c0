#include "cluster/etcd/channel.h"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <thread>

#include "broker/net/tls_stream.h"

namespace millrace::cluster::etcd {
namespace {

constexpr std::chrono::milliseconds wait_for_fresh_addresses{200};

std::vector<Bytes> look_up(const Bytes& host, int flags) {
  const addrinfo hints{.ai_flags = flags, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) return {};
  std::vector<Bytes> addresses;
  for (const addrinfo* one = found; one != nullptr; one = one->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (::getnameinfo(one->ai_addr, one->ai_addrlen, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) == 0) {
      addresses.emplace_back(text.data());
    }
  }
  ::freeaddrinfo(found);
  return addresses;
}

// A failed read or write leaves its cause only in errno.
Bytes take_openssl_cause() {
  const int number = errno;
  if (ERR_peek_error() != 0) return take_tls_error();
  return number == 0 ? "the connection was closed" : std::generic_category().message(number);
}

// A watch may be quiet for days, and only the kernel's probes show that its path has gone.
void probe_when_quiet(int socket) {
  for (const auto& [option, value] : {std::pair{TCP_KEEPIDLE, 1}, {TCP_KEEPINTVL, 1}, {TCP_KEEPCNT, 2}}) {
    ::setsockopt(socket, IPPROTO_TCP, option, &value, sizeof value);
  }
}

}  // namespace

void Channel::Free::operator()(BIO* stream) const {
  BIO_free_all(stream);
  ERR_clear_error();
}

Channel::Channel() : interruptions_{::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)} {
  if (interruptions_ < 0) throw std::system_error{errno, std::generic_category(), "cannot make a client for etcd"};
}

Channel::~Channel() { ::close(interruptions_); }

void Channel::interrupt() const { ::eventfd_write(interruptions_, 1); }

bool Channel::take_interruption() const {
  eventfd_t count = 0;
  return ::eventfd_read(interruptions_, &count) == 0;
}

// A look-up cannot be cut short, so it gets a thread that nobody waits for. While names cannot be resolved, as when the
// name server has failed along with a node, the addresses from before are used.
std::vector<Bytes> Channel::resolve(const Bytes& host) {
  if (auto numeric = look_up(host, AI_NUMERICHOST); !numeric.empty()) return numeric;
  auto& lookup = lookups_[host];
  auto& addresses = last_addresses_[host];
  if (!lookup.valid()) {
    std::packaged_task<std::vector<Bytes>()> task{[host] { return look_up(host, 0); }};
    auto result = task.get_future();
    std::thread{std::move(task)}.detach();
    lookup = std::move(result);
  }
  const Instant until = addresses.empty() ? deadline_ : std::chrono::steady_clock::now() + wait_for_fresh_addresses;
  if (lookup.wait_until(until) == std::future_status::ready) {
    if (auto fresh = lookup.get(); !fresh.empty()) addresses = std::move(fresh);
  }
  if (addresses.empty()) fail("the host is not known");
  return addresses;
}

void Channel::open(const Endpoint& endpoint, Endpoints& endpoints) {
  std::vector<Bytes> addresses = resolve(endpoint.address.host);
  // One that does not answer uses up the time, so it must not be the first on each of this member's turns.
  std::ranges::rotate(addresses, addresses.begin() + endpoints.turn() / endpoints.size() % addresses.size());
  for (const Bytes& address : addresses) {
    stream_.reset(BIO_new_connect(HostPort{address, endpoint.address.port}.spell().c_str()));
    if (!stream_) throw std::bad_alloc{};
    BIO_set_conn_mode(stream_.get(), BIO_SOCK_NONBLOCK | BIO_SOCK_NODELAY | BIO_SOCK_KEEPALIVE);
    try {
      connect();
      break;
    } catch (const Error& error) {
      if (error.kind == Error::Kind::interrupted || &address == &addresses.back()) throw;
    }
  }
  probe_when_quiet(socket());
  if (endpoint.uses_tls) start_tls(endpoint.address.host, *endpoints.tls_context());
}

void Channel::start_tls(const Bytes& host, SSL_CTX& context) {
  BIO* const filter = BIO_new_ssl(&context, 1);
  if (filter == nullptr) fail(take_openssl_cause());
  stream_.reset(BIO_push(filter, stream_.release()));
  SSL* session = nullptr;
  BIO_get_ssl(filter, &session);
  if (SSL_set1_host(session, host.c_str()) != 1) fail(take_openssl_cause());
  if (look_up(host, AI_NUMERICHOST).empty()) SSL_set_tlsext_host_name(session, host.c_str());
  connect();
}

void Channel::connect() {
  while (errno = 0, BIO_do_connect(stream_.get()) <= 0) wait_to_retry();
}

int Channel::socket() const { return static_cast<int>(BIO_get_fd(stream_.get(), nullptr)); }

bool Channel::is_idle() const {
  if (!stream_) return false;
  pollfd input{.fd = socket(), .events = POLLIN};
  return ::poll(&input, 1, 0) == 0;
}

void Channel::write(View bytes) {
  while (!bytes.empty()) {
    size_t size = 0;
    while (errno = 0, BIO_write_ex(stream_.get(), bytes.data(), bytes.size(), &size) != 1) wait_to_retry();
    bytes.remove_prefix(size);
  }
}

Bytes Channel::read() {
  std::array<char, 16 * kib> bytes;
  size_t size = 0;
  while (errno = 0, BIO_read_ex(stream_.get(), bytes.data(), bytes.size(), &size) != 1) wait_to_retry();
  return {bytes.data(), size};
}

// Follows a call on the stream that has not worked.
void Channel::wait_to_retry() {
  if (!BIO_should_retry(stream_.get())) {
    const Bytes cause = take_openssl_cause();
    SSL* session = nullptr;
    const long verdict = BIO_get_ssl(stream_.get(), &session) > 0 ? SSL_get_verify_result(session) : X509_V_OK;
    fail(verdict == X509_V_OK ? cause : fmt::format("{} ({})", cause, X509_verify_cert_error_string(verdict)));
  }
  std::array<pollfd, 2> awaited{{{.fd = socket(), .events = POLLOUT}, {.fd = interruptions_, .events = POLLIN}}};
  if (BIO_should_read(stream_.get())) awaited[0].events = POLLIN;
  for (;;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - std::chrono::steady_clock::now());
    if (left.count() <= 0) fail("no answer in time");
    if (::poll(awaited.data(), awaited.size(), static_cast<int>(std::min<int64_t>(left.count(), INT_MAX))) > 0) break;
  }
  if (awaited[1].revents != 0 && take_interruption()) fail("interrupted", Error::Kind::interrupted);
}

void Channel::fail(const Bytes& cause, Error::Kind kind) {
  close();
  throw Error{kind, cause};
}

}  // namespace millrace::cluster::etcd
