#include "broker/net/event_loop.h"

#include <spdlog/spdlog.h>

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/v6_only.hpp>
#include <asio/post.hpp>
#include <asio/signal_set.hpp>
#include <asio/steady_timer.hpp>
#include <list>
#include <thread>

#include "broker/engine/engine.h"
#include "broker/net/connection.h"

namespace millrace {
namespace {

using asio::ip::tcp;
using namespace std::chrono_literals;

constexpr Duration time_to_flush = 5s;
constexpr Duration accept_retry_delay = 100ms;
// Waking from sleep takes tens of microseconds. Polling spares that, and is kept up only while work comes this soon.
constexpr Duration longest_spin = 100us;

struct Listener {
  tcp::acceptor acceptor;
  asio::steady_timer retry;
  bool is_failing = false;
};

}  // namespace

class EventLoop::Impl {
 public:
  Impl(const std::vector<std::string>& addresses, uint16_t port, size_t max_clients)
      : port_{port}, max_clients_{max_clients} {
    for (const std::string& address : addresses) bind({asio::ip::make_address(address), port_});
  }

  uint16_t port() const { return port_; }

  void post(std::function<void()> work) { asio::post(io_, std::move(work)); }

  void run(Engine& engine) {
    engine_ = &engine;
    engine.wake_with([this] { asio::post(io_, [] {}); });
    signals_.add(SIGTERM);
    signals_.add(SIGINT);
    signals_.async_wait([this](std::error_code /*error*/, int /*signal*/) { stopping_ = true; });
    const auto keep_running = asio::make_work_guard(io_);
    for (Listener& listener : listeners_) {
      listener.acceptor.listen();
      accept(listener);
      spdlog::info("Ready to accept connections on {}", to_string(listener.acceptor.local_endpoint()));
    }

    engine.poll_clients_with([this] {
      read_again();
      io_.poll();
      return !stopping_;
    });

    while (!stopping_) {
      await_work();
      engine.finish_batch();
      read_again();
    }

    spdlog::info("Shutting down");
    for (Listener& listener : listeners_) listener.acceptor.close();
    engine.stop_serving();
    for (const Instant deadline = now() + time_to_flush; !engine.is_flushed() && now() < deadline;) {
      io_.run_for(1ms);
      engine.finish_batch();
      read_again();
    }
    for (const auto& [id, session] : engine.sessions()) session->drop();
    while (!engine.sessions().empty()) engine.finish_batch();
  }

 private:
  void bind(const tcp::endpoint& endpoint) {
    try {
      tcp::acceptor acceptor{io_, endpoint.protocol()};
      acceptor.set_option(tcp::acceptor::reuse_address{true});
      if (endpoint.address().is_v6()) acceptor.set_option(asio::ip::v6_only{true});
      acceptor.bind(endpoint);
      port_ = acceptor.local_endpoint().port();
      listeners_.push_back({std::move(acceptor), asio::steady_timer{io_}});
    } catch (const std::system_error& error) {
      throw std::runtime_error{
          fmt::format("cannot listen on {}: {}; see --port and --bind", to_string(endpoint), error.code().message())};
    }
  }

  void accept(Listener& listener) {
    listener.acceptor.async_accept([this, &listener](std::error_code error, tcp::socket socket) {
      if (stopping_) return;
      const bool was_failing = std::exchange(listener.is_failing, bool{error});
      if (!error) {
        admit(std::move(socket));
        accept(listener);
        return;
      }
      // Most likely out of descriptors, and trying again at once would spin.
      if (!was_failing) spdlog::warn("Cannot accept connections for now: {}", error.message());
      listener.retry.expires_after(accept_retry_delay);
      listener.retry.async_wait([this, &listener](std::error_code /*error*/) { accept(listener); });
    });
  }

  void admit(tcp::socket socket) {
    if (engine_->sessions().size() < max_clients_) {
      std::make_shared<Connection>(std::move(socket), *engine_, served_)->start();
      return;
    }
    ++engine_->stats().rejected_connections;
    std::error_code ignored;
    socket.write_some(asio::buffer(View{"-ERR max number of clients reached\r\n"}), ignored);
  }

  void read_again() {
    served_.swap(reading_);
    for (const auto& connection : reading_) connection->read();
    reading_.clear();
  }

  // Runs the handlers that are ready, after waiting for one unless the engine has work.
  void await_work() {
    if (run_ready()) return;
    const Instant idle_since = now();
    const auto deadline = engine_->next_deadline();
    if (deadline && *deadline <= idle_since) return;
    if (spinning_pays_ && spin_until(std::min(deadline.value_or(Instant::max()), idle_since + longest_spin))) return;

    if (deadline) wake_by(*deadline);
    io_.run_one();
    spinning_pays_ = now() - idle_since < longest_spin;
    run_ready();
  }

  bool spin_until(Instant end) {
    while (now() < end) {
      if (run_ready()) return true;
      // The client that is awaited may be on this very core.
      std::this_thread::yield();
    }
    return false;
  }

  Instant now() const { return engine_->clock().monotonic(); }

  // Returns whether any handler ran.
  bool run_ready() {
    if (io_.poll_one() == 0) return false;
    while (!engine_->should_finish_batch() && io_.poll_one() > 0) continue;
    return true;
  }

  // Setting the timer is a system call, and waking early is harmless, so it is only ever brought forward.
  void wake_by(Instant deadline) {
    if (timer_armed_ && timer_.expiry() <= deadline) return;
    timer_armed_ = true;
    timer_.expires_at(deadline);
    timer_.async_wait([this](std::error_code error) { timer_armed_ = timer_armed_ && error; });
  }

  // Only this thread uses it, so it needs no locks around I/O.
  asio::io_context io_{ASIO_CONCURRENCY_HINT_UNSAFE_IO};
  asio::steady_timer timer_{io_};
  bool timer_armed_ = false;
  asio::signal_set signals_{io_};  // It outlives `run`, so that a second signal cannot cut the last save short.
  std::list<Listener> listeners_;
  Connection::Served served_;
  Connection::Served reading_;
  uint16_t port_;
  size_t max_clients_;
  Engine* engine_ = nullptr;
  bool spinning_pays_ = false;
  bool stopping_ = false;
};

EventLoop::EventLoop(const std::vector<std::string>& addresses, uint16_t port, size_t max_clients)
    : impl_{std::make_unique<Impl>(addresses, port, max_clients)} {}

EventLoop::~EventLoop() = default;

uint16_t EventLoop::port() const { return impl_->port(); }

void EventLoop::post(std::function<void()> work) { impl_->post(std::move(work)); }

void EventLoop::run(Engine& engine) { impl_->run(engine); }

}  // namespace millrace
