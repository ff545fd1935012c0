#pragma once

#include "cluster/replication/source.h"

namespace millrace::cluster {

/// The clients that are blocked in WAIT or WAITAOF.
class FollowerWaits {
 public:
  struct Wish {
    uint64_t session_id;
    uint64_t position;
    int64_t followers;
    bool synced;
  };

  FollowerWaits(Engine& engine, const Source& source) : engine_{engine}, source_{source} {}

  OrWait<int64_t> await(const Wish& wish, Timeout timeout, std::function<void(Reply&, int64_t)> answer);
  /// Answers those whose wishes have come true.
  void wake();

 private:
  int64_t count(const Wish& wish) const;

  Engine& engine_;
  const Source& source_;
  std::vector<std::weak_ptr<const Wish>> wishes_;  // Each lasts as long as its wait.
};

}  // namespace millrace::cluster
