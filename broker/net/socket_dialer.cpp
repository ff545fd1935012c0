#include "broker/net/socket_dialer.h"

#include <asio/ip/tcp.hpp>
#include <asio/post.hpp>
#include <deque>

#include "broker/base/host_port.h"
#include "broker/net/conduit.h"
#include "broker/net/tls.h"

namespace millrace {
namespace {

// An address that gives no answer must leave time for the others of its name.
constexpr std::chrono::milliseconds time_for_one_address{400};
constexpr std::chrono::milliseconds time_between_looks{250};

/// Finds a host, connects to it and shakes hands, and gives the result to a conduit. Its handlers keep it alive.
class Dialling : public std::enable_shared_from_this<Dialling> {
 public:
  Dialling(asio::io_context& io, std::shared_ptr<Conduit> conduit, std::shared_ptr<SSL_CTX> context)
      : resolver_{io}, socket_{io}, timer_{io}, conduit_{std::move(conduit)}, context_{std::move(context)} {}

  void start(const std::optional<HostPort>& target) {
    if (!target) return fail("that is not HOST:PORT");
    host_ = target->host;
    watch();
    // Names are looked up one at a time on another thread, for which a number need not wait.
    std::error_code is_name;
    const asio::ip::address number = asio::ip::make_address(host_, is_name);
    if (!is_name) {
      untried_.emplace_back(number, target->port);
      return connect();
    }
    resolver_.async_resolve(host_, std::to_string(target->port), asio::ip::resolver_base::numeric_service,
                            [this, self = shared_from_this()](std::error_code error, const auto& results) {
                              if (error || results.empty()) return fail(error.message());
                              untried_.assign(results.begin(), results.end());
                              connect();
                            });
  }

 private:
  // The caller sets the deadline, by destroying its link.
  void watch() {
    timer_.expires_after(untried_.empty() ? time_between_looks : time_for_one_address);
    timer_.async_wait([this, weak = weak_from_this()](std::error_code error) {
      if (error || weak.expired()) return;
      if (conduit_->is_closed()) resolver_.cancel();
      if (conduit_->is_closed() || !untried_.empty()) socket_.close(error);
      watch();
    });
  }

  void connect() {
    if (conduit_->is_closed()) return;
    const Endpoint endpoint{untried_.front()};
    untried_.pop_front();
    watch();
    socket_.async_connect(endpoint, [this, self = shared_from_this()](std::error_code error) {
      if (!error && socket_.is_open()) return on_connected();
      if (!socket_.is_open() && (!error || error == asio::error::operation_aborted)) error = asio::error::timed_out;
      if (error != asio::error::connection_refused) other_fault_ = error.message();
      std::error_code ignored;
      socket_.close(ignored);
      if (!untried_.empty()) return connect();
      other_fault_.empty() ? conduit_->close(Link::State::refused, error.message()) : fail(other_fault_);
    });
  }

  void on_connected() {
    untried_.clear();
    prepare(socket_, {});  // Heartbeats find a dead peer.
    if (!context_) return finish();
    tls_ = std::make_unique<TlsStream>(*context_, socket_.native_handle());
    tls_->call(host_);
    shake_hands();
  }

  void shake_hands() {
    if (conduit_->is_closed()) return;
    const bool is_complete = tls_->shake_hands();
    const bool is_flushed = tls_->flush();
    if (tls_->state() != TlsStream::State::open) {
      const bool may_be_plain = tls_->fault().empty() || tls_->fault() == "wrong version number";
      return fail("the TLS handshake failed: " + (may_be_plain ? "is that its tls-port?" : tls_->fault()));
    }
    if (is_complete) return finish();
    socket_.async_wait(is_flushed ? Socket::wait_read : Socket::wait_write,
                       [this, self = shared_from_this()](std::error_code /*error*/) { shake_hands(); });
  }

  void finish() {
    if (conduit_->is_closed()) return;
    conduit_->attach(std::move(socket_), std::move(tls_));
    conduit_->start_reading();
  }

  void fail(Bytes fault) { conduit_->close(Link::State::closed, std::move(fault)); }

  asio::ip::tcp::resolver resolver_;
  Socket socket_;
  asio::steady_timer timer_;
  std::shared_ptr<Conduit> conduit_;
  std::shared_ptr<SSL_CTX> context_;  // Null for no TLS.
  std::unique_ptr<TlsStream> tls_;
  Bytes host_;
  std::deque<asio::ip::tcp::endpoint> untried_;
  Bytes other_fault_;  // Of an address that did not simply refuse.
};

}  // namespace

std::unique_ptr<Link> SocketDialer::dial(View address) {
  const auto conduit = std::make_shared<Conduit>(io_.get_executor());
  // Even a failure at once comes from a handler, so that a batch follows it.
  asio::post(io_, [dialling = std::make_shared<Dialling>(io_, conduit, certificates_.context()),
                   target = HostPort::parse(address)] { dialling->start(target); });
  return conduit->make_link();
}

}  // namespace millrace
