#pragma once

#include <fmt/core.h>

#include <csignal>
#include <thread>

#include "cluster/etcd/client.h"
#include "server/group/ports.h"
#include "tests/support/server_process.h"

namespace millrace::test {

inline bool comes_true(const std::function<bool()>& condition) {
  const Instant deadline = std::chrono::steady_clock::now() + std::chrono::seconds{30};
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds{2});
  }
  return true;
}

/// One member of a real etcd on the loopback address. It is alone unless it is given another --initial-cluster.
class EtcdServer {
  group::ReservedPorts ports_;

 public:
  explicit EtcdServer(View scheme = "http") : url{fmt::format("{}://127.0.0.1:{}", scheme, ports_.reserve_or_any(0))} {
    std::signal(SIGPIPE, SIG_IGN);
  }

  /// Returns without waiting, since a member of several serves only with a quorum.
  void launch(const std::vector<Bytes>& flags = {}) {
    std::vector<Bytes> command{"etcd",
                               "--name=" + name,
                               "--data-dir=" + (folder_.path() / "data").native(),
                               "--listen-client-urls=" + url,
                               "--advertise-client-urls=" + url,
                               "--listen-peer-urls=" + peer_url_,
                               "--initial-advertise-peer-urls=" + peer_url_,
                               "--initial-cluster=" + as_member(),
                               "--heartbeat-interval=30",
                               "--election-timeout=300",
                               "--bcrypt-cost=4"};
    command.insert(command.end(), flags.begin(), flags.end());
    process_.emplace(std::move(command));
  }
  void await() {
    const auto serves = [&] { return process_->output().find("ready to serve client requests") != Bytes::npos; };
    if (!comes_true([&] { return serves() || !process_->is_running(); }) || !serves()) {
      throw std::runtime_error{"etcd has not started; is it on the PATH?\n" + process_->output()};
    }
  }
  void start(const std::vector<Bytes>& flags = {}) {
    launch(flags);
    await();
  }
  void kill() { process_.reset(); }
  void wipe() const { std::filesystem::remove_all(folder_.path() / "data"); }
  void send_signal(int number) const { ::kill(process_->pid(), number); }
  Bytes as_member() const { return name + "=" + peer_url_; }

  const Bytes url;
  const Bytes name = "m" + url.substr(url.rfind(':') + 1);

 private:
  TempFolder folder_;
  Bytes peer_url_ = fmt::format("http://127.0.0.1:{}", ports_.reserve_or_any(0));
  std::optional<Process> process_;
};

}  // namespace millrace::test
