#pragma once

#include <openssl/types.h>

#include <atomic>
#include <mutex>
#include <stdexcept>

#include "broker/base/clock.h"
#include "broker/base/host_port.h"
#include "cluster/etcd/etcd.h"

namespace millrace::cluster::etcd {

/// A call has not worked. The message holds no password.
struct Error : std::runtime_error {
  enum class Kind : uint8_t {
    failed,       // Another member may do better. A write may have been made, or may yet be.
    refused,      // By etcd, as any member would. Nothing was written.
    interrupted,  // By another thread.
  };

  Error(Kind its_kind, const Bytes& message) : std::runtime_error{message}, kind{its_kind} {}

  Kind kind;
};

struct Endpoint {
  Bytes url;
  HostPort address;
  bool uses_tls = false;
};

/// etcd's members, and whose turn it is. Clients on several threads share it, so that all leave a member that has
/// failed one of them.
class Endpoints {
 public:
  /// Throws std::runtime_error if a URL or a file cannot be used.
  explicit Endpoints(EtcdOptions options);

  const EtcdOptions& options() const { return options_; }
  size_t size() const { return members_.size(); }

  uint64_t turn() const { return turn_; }
  const Endpoint& of_turn(uint64_t turn) const { return members_[turn % members_.size()]; }
  /// Does nothing if that turn is already over.
  void end_turn(uint64_t turn) { turn_.compare_exchange_strong(turn, turn + 1); }

  /// The files are read again now and then, since certificates are renewed in place.
  std::shared_ptr<SSL_CTX> tls_context();

 private:
  EtcdOptions options_;
  std::vector<Endpoint> members_;
  std::atomic<uint64_t> turn_ = 0;

  std::mutex mutex_;
  std::shared_ptr<SSL_CTX> tls_context_;
  Instant loaded_at_;
};

}  // namespace millrace::cluster::etcd
