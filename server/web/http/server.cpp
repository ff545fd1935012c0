#include "server/web/http/server.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/core.h>

#include <asio/co_spawn.hpp>
#include <asio/detached.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/ip/v6_only.hpp>
#include <asio/read_until.hpp>
#include <asio/redirect_error.hpp>
#include <asio/ssl/stream.hpp>
#include <asio/steady_timer.hpp>
#include <asio/thread_pool.hpp>
#include <asio/write.hpp>
#include <list>
#include <thread>

#include "broker/net/socket.h"
#include "broker/net/tls.h"
#include "server/web/http/codec.h"

namespace millrace::web {
namespace {

using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using namespace std::chrono_literals;

constexpr size_t max_head_size = 16 * kib;
constexpr size_t worker_count = 4;
// For the whole of a handshake, a request or a response, so that sending a byte now and then gains nothing.
constexpr Duration time_per_step = 10s;
constexpr Duration accept_retry_delay = 100ms;
constexpr View head_too_large =
    "HTTP/1.1 431 Request Header Fields Too Large\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";

Response refuse_for_overload(const Request& /*request*/) {
  return {.status = status::unavailable, .body = "Too many requests are waiting.\n"};
}

struct Link : std::enable_shared_from_this<Link> {
  explicit Link(tcp::socket accepted) : socket{std::move(accepted)}, deadline{socket.get_executor()} {}

  /// The client must now send or take something.
  void await_client() {
    deadline.expires_after(time_per_step);
    deadline.async_wait([link = weak_from_this()](std::error_code error) {
      if (const auto alive = link.lock(); alive && !error) alive->close();
    });
  }
  void await_site() { deadline.expires_at(Instant::max()); }
  void close() {
    std::error_code ignored;
    socket.close(ignored);
  }

  tcp::socket socket;
  asio::steady_timer deadline;
};

}  // namespace

class HttpServer::Impl {
 public:
  Impl(Options options, Site& site) : options_{std::move(options)}, site_{site} {
    for (const std::string& address : options_.addresses) listen({asio::ip::make_address(address), options_.port});
    for (tcp::acceptor& acceptor : acceptors_) asio::co_spawn(io_, accept(acceptor), asio::detached);
    thread_ = std::thread{[this] { io_.run(); }};
  }

  ~Impl() {
    io_.stop();
    thread_.join();
    workers_.stop();
    workers_.join();
  }

  uint16_t port() const { return options_.port; }
  const std::vector<std::string>& urls() const { return urls_; }

  void after(Duration delay, std::function<void()> work) {
    const auto timer = std::make_shared<asio::steady_timer>(io_, delay);
    timer->async_wait([timer, work = std::move(work)](std::error_code /*error*/) { work(); });
  }

 private:
  void listen(const tcp::endpoint& endpoint) {
    try {
      tcp::acceptor& acceptor = acceptors_.emplace_back(io_, endpoint.protocol());
      acceptor.set_option(tcp::acceptor::reuse_address{true});
      if (endpoint.address().is_v6()) acceptor.set_option(asio::ip::v6_only{true});
      acceptor.bind(endpoint);
      acceptor.listen();
      options_.port = acceptor.local_endpoint().port();
      urls_.push_back(
          fmt::format("{}://{}", options_.certificates ? "https" : "http", to_string(acceptor.local_endpoint())));
    } catch (const std::system_error& error) {
      throw CannotListen{fmt::format("cannot listen on {}: {}", to_string(endpoint), error.code().message())};
    }
  }

  awaitable<void> accept(tcp::acceptor& acceptor) {
    asio::steady_timer retry{io_};
    while (true) {
      std::error_code error;
      tcp::socket socket = co_await acceptor.async_accept(asio::redirect_error(use_awaitable, error));
      if (error) {
        // Most likely out of descriptors, and trying again at once would spin.
        retry.expires_after(accept_retry_delay);
        co_await retry.async_wait(use_awaitable);
      } else if (make_room()) {
        auto link = std::make_shared<Link>(std::move(socket));
        links_.push_back(link);
        // A failure of the connection ends it by an exception, which is all that there is to do.
        asio::co_spawn(io_, serve(std::move(link)), asio::detached);
      }
    }
  }

  bool make_room() {
    std::erase_if(links_, [](const std::weak_ptr<Link>& link) { return link.expired(); });
    if (links_.empty() || links_.size() < options_.max_connections) return true;
    const auto deadline_of = [](const std::weak_ptr<Link>& link) { return link.lock()->deadline.expiry(); };
    const auto slowest = std::ranges::min_element(links_, {}, deadline_of);
    if (deadline_of(*slowest) == Instant::max()) return false;
    slowest->lock()->close();
    links_.erase(slowest);
    return true;
  }

  awaitable<void> serve(std::shared_ptr<Link> owned) {
    const auto link = std::move(owned);
    link->await_client();
    link->socket.set_option(tcp::no_delay{true});
    if (options_.certificates == nullptr) {
      co_await converse(link->socket, *link);
      co_return;
    }
    SSL* const state = SSL_new(options_.certificates->context().get());
    if (state == nullptr) co_return;
    asio::ssl::stream<tcp::socket&> stream{link->socket, state};
    co_await stream.async_handshake(asio::ssl::stream_base::server, use_awaitable);
    co_await converse(stream, *link);
    co_await stream.async_shutdown(use_awaitable);
  }

  template <class Stream>
  awaitable<void> converse(Stream& stream, Link& link) {
    const Bytes peer = to_string(link.socket.remote_endpoint());
    Bytes input;
    for (bool goes_on = true; goes_on;) {
      link.await_client();
      std::error_code error;
      const size_t size = co_await asio::async_read_until(stream, asio::dynamic_buffer(input, max_head_size),
                                                          "\r\n\r\n", asio::redirect_error(use_awaitable, error));
      if (error && error != asio::error::not_found) co_return;

      Answer answer{Bytes{head_too_large}};
      if (!error) {
        link.await_site();
        const View head = View{input}.substr(0, size);
        if (!site_.may_wait(head.substr(head.find(' ') + 1))) {
          answer = answer_now(head, peer);
        } else if (waiting_ > options_.max_connections / 2) {
          answer = answer_head(head, peer, refuse_for_overload);
        } else {
          ++waiting_;
          const absl::Cleanup end_wait = [this] { --waiting_; };
          answer = co_await asio::co_spawn(workers_, answer_later(head, peer), use_awaitable);
        }
        input.erase(0, size);
      }
      link.await_client();
      co_await asio::async_write(stream, asio::buffer(answer.bytes), use_awaitable);
      goes_on = answer.keeps_connection;
    }
  }

  Answer answer_now(View head, View peer) {
    return answer_head(head, peer, [this](const Request& request) { return site_.respond(request); });
  }
  awaitable<Answer> answer_later(View head, View peer) { co_return answer_now(head, peer); }

  Options options_;
  Site& site_;
  std::vector<std::string> urls_;
  std::vector<std::weak_ptr<Link>> links_;
  size_t waiting_ = 0;  // For a worker. These cannot be closed to make room, so they get only half of it.
  asio::io_context io_{1};
  asio::thread_pool workers_{worker_count};
  std::list<tcp::acceptor> acceptors_;
  std::thread thread_;
};

HttpServer::HttpServer(const Options& options, Site& site) : impl_{std::make_unique<Impl>(options, site)} {}
HttpServer::~HttpServer() = default;

uint16_t HttpServer::port() const { return impl_->port(); }
std::vector<std::string> HttpServer::urls() const { return impl_->urls(); }
void HttpServer::after(Duration delay, std::function<void()> work) { impl_->after(delay, std::move(work)); }

}  // namespace millrace::web
