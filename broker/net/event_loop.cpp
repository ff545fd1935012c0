#include "broker/net/event_loop.h"

#include <spdlog/spdlog.h>

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/signal_set.hpp>
#include <asio/steady_timer.hpp>
#include <thread>

#include "broker/engine/engine.h"
#include "broker/net/entrance.h"
#include "broker/net/idle_clients.h"
#include "broker/net/socket_dialer.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;

constexpr Duration time_to_flush = 5s;
// Waking from sleep takes tens of microseconds. Polling spares that, and is kept up only while work comes this soon.
constexpr Duration longest_spin = 100us;

}  // namespace

class EventLoop::Impl {
 public:
  Impl(const Endpoints& endpoints, const TlsCertificates& certificates)
      : entrance_{io_, endpoints, certificates, rules_}, dialer_{io_, certificates} {}

  const Endpoints& endpoints() const { return entrance_.endpoints(); }
  Dialer& dialer() { return dialer_; }

  void set_rules(const ClientRules& rules) {
    const bool had_timeout = std::exchange(rules_, rules).idle_timeout > 0s;
    if (!had_timeout && rules.idle_timeout > 0s) watch_idle_clients();
  }

  void post(std::function<void()> work) { asio::post(io_, std::move(work)); }

  void run(Engine& engine, const Hooks& hooks) {
    engine_ = &engine;
    engine.wake_with([this] { asio::post(io_, [] {}); });
    for (const int signal : {SIGTERM, SIGINT, SIGHUP}) signals_.add(signal);
    await_signal(hooks);
    const auto keep_running = asio::make_work_guard(io_);
    entrance_.open(engine, served_);
    hooks.on_ready();

    engine.poll_clients_with([this] {
      read_again();
      io_.poll();
      return !stopping_;
    });

    while (!stopping_ || !hooks.may_stop()) {
      await_work();
      engine.finish_batch();
      read_again();
    }

    spdlog::info("Shutting down");
    entrance_.close();
    hooks.on_stopping();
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
  void await_signal(const Hooks& hooks) {
    signals_.async_wait([this, &hooks](std::error_code /*error*/, int signal) {
      if (signal != SIGHUP) {
        stopping_ = true;
        return;
      }
      hooks.on_reload();
      await_signal(hooks);
    });
  }

  void watch_idle_clients() {
    idle_timer_.expires_after(1s);
    idle_timer_.async_wait([this](std::error_code error) {
      if (error) return;
      idle_clients_.look(*engine_, rules_.idle_timeout);
      if (rules_.idle_timeout > 0s) watch_idle_clients();
    });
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
  ClientRules rules_;
  Entrance entrance_;
  SocketDialer dialer_;
  IdleClients idle_clients_;
  asio::steady_timer idle_timer_{io_};
  Connection::Served served_;
  Connection::Served reading_;
  Engine* engine_ = nullptr;
  bool spinning_pays_ = false;
  bool stopping_ = false;
};

EventLoop::EventLoop(const Endpoints& endpoints, const TlsCertificates& certificates)
    : impl_{std::make_unique<Impl>(endpoints, certificates)} {}

EventLoop::~EventLoop() = default;

const Endpoints& EventLoop::endpoints() const { return impl_->endpoints(); }

Dialer& EventLoop::dialer() { return impl_->dialer(); }

void EventLoop::set_rules(const ClientRules& rules) { impl_->set_rules(rules); }

void EventLoop::post(std::function<void()> work) { impl_->post(std::move(work)); }

void EventLoop::run(Engine& engine, const Hooks& hooks) { impl_->run(engine, hooks); }

}  // namespace millrace
