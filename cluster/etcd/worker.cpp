#include "cluster/etcd/worker.h"

#include <csignal>

namespace millrace::cluster::etcd {
namespace {

// Short enough that a lease outlives one member's silence.
constexpr std::chrono::seconds time_for_call{1};
constexpr std::chrono::milliseconds pause_before_next_member{20};
constexpr std::chrono::milliseconds pause_when_all_fail{250};

/// A thread starts with the mask of the one that made it.
class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

Worker::Worker(Endpoints& endpoints, Bytes prefix)
    : client_{endpoints, std::move(prefix), time_for_call}, members_{endpoints.size()} {}

void Worker::start(std::function<void()> round, std::function<void(const Error&)> on_error,
                   std::function<void()> finish) {
  const BlockedSignals blocked;
  thread_ = std::thread{[this, round = std::move(round), on_error = std::move(on_error), finish = std::move(finish)] {
    pthread_setname_np(pthread_self(), "etcd");
    size_t failures = 0;
    Instant failed_at;
    while (!is_stopping()) {
      try {
        round();
      } catch (const Error& error) {
        if (is_stopping()) break;
        on_error(error);
        failures = now() - std::exchange(failed_at, now()) > 2 * pause_when_all_fail ? 1 : failures + 1;
        pause(failures <= members_ ? pause_before_next_member : pause_when_all_fail);
      }
    }
    client_.gateway().channel().take_interruption();
    if (finish) finish();
  }};
}

void Worker::ask_to_stop() {
  const std::scoped_lock lock{mutex_};
  if (!std::exchange(is_stopping_, true)) client_.interrupt();
  changed_.notify_one();
}

void Worker::join() {
  ask_to_stop();
  if (thread_.joinable()) thread_.join();
}

bool Worker::is_stopping() {
  const std::scoped_lock lock{mutex_};
  return is_stopping_;
}

void Worker::rouse() {
  const std::scoped_lock lock{mutex_};
  is_roused_ = true;
  changed_.notify_one();
}

bool Worker::rest_until(Instant time) {
  std::unique_lock lock{mutex_};
  changed_.wait_until(lock, time, [&] { return is_roused_ || is_stopping_; });
  is_roused_ = false;
  return !is_stopping_;
}

bool Worker::pause(Duration time) {
  std::unique_lock lock{mutex_};
  return !changed_.wait_for(lock, time, [&] { return is_stopping_; });
}

}  // namespace millrace::cluster::etcd
