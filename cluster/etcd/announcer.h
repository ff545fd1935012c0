#pragma once

#include <set>

#include "cluster/etcd/mirror.h"
#include "cluster/etcd/worker.h"

namespace millrace::cluster::etcd {

/// Keeps one key under a lease, for as long as its owner shows signs of life. It takes no lease until it has a key.
class Announcer {
 public:
  Announcer(Endpoints& endpoints, Bytes prefix, const Mirror& mirror, Duration longest_silence);

  void start();
  /// Gives the lease up, if etcd answers soon.
  void stop() { worker_.join(); }

  void announce(Bytes key, Bytes value);
  void note_life() {
    if (!has_shown_life_.load(std::memory_order_relaxed)) has_shown_life_.store(true, std::memory_order_relaxed);
  }
  void note_mirror_change() { worker_.rouse(); }

 private:
  using Notice = std::pair<Bytes, Bytes>;
  struct Put {
    Notice notice;
    Version version;
  };

  void work();
  bool is_owner_alive();
  bool is_spoilt(const Reflection& seen) const;
  void put(const Notice& notice, const Reflection& seen);
  void note_error(const Error& error);
  void give_up_lease();

  const Mirror& mirror_;
  Duration longest_silence_;
  std::atomic<bool> has_shown_life_ = true;
  std::mutex mutex_;
  std::optional<Notice> wanted_;

  // Only the worker's thread has the rest.
  Instant alive_at_;
  bool was_alive_ = true;
  LeaseId lease_ = 0;
  Instant renew_at_;
  std::optional<Put> last_put_;  // Nothing while the outcome of one is unknown.
  Bytes last_key_;
  std::set<Bytes> former_keys_;
  Bytes last_refusal_;
  Worker worker_;
};

}  // namespace millrace::cluster::etcd
