#pragma once

#include <condition_variable>
#include <thread>

#include "cluster/etcd/client.h"

namespace millrace::cluster::etcd {

inline Instant now() { return std::chrono::steady_clock::now(); }

/// A thread with a client of its own. It takes none of the process's signals.
class Worker {
 public:
  Worker(Endpoints& endpoints, Bytes prefix);
  ~Worker() { join(); }

  /// Runs `round` over and over, and then `finish`. After an Error it tells `on_error`, and pauses.
  void start(std::function<void()> round, std::function<void(const Error&)> on_error,
             std::function<void()> finish = {});
  /// Any call of the client is cut short.
  void ask_to_stop();
  void join();

  /// Ends the present `rest_until`, or else the next.
  void rouse();

  /// For its own thread. Both return false if it is to stop, and the second cannot be roused.
  bool rest_until(Instant time);
  bool pause(Duration time);
  Client& client() { return client_; }

 private:
  bool is_stopping();

  Client client_;
  size_t members_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_roused_ = false;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace millrace::cluster::etcd
