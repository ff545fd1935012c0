#pragma once

#include "broker/engine/engine.h"
#include "broker/shortage/eviction_policy.h"

namespace millrace::shortage {

class Candidates;

/// Drops the keys of a cache, by a policy, so that they stay in memory and are not spilled. It never takes a type that
/// serves as a queue, or a key with a limit.
class Evictor {
 public:
  explicit Evictor(Engine& engine);
  ~Evictor();

  /// `memory_in_use` must stay valid. A limit of zero is none.
  void configure(EvictionPolicy policy, size_t limit, std::function<size_t()> memory_in_use);

  /// Evicts a slice of keys, in proportion to the writes since the last, if memory calls for it.
  void run() {
    if (candidates_) [[unlikely]]
      run_slice();
  }
  /// Whether `run` has more to do at once.
  bool is_behind() const { return is_behind_; }
  /// Whether there are keys to give up, so that producers need not be refused.
  bool can_make_room() const;

 private:
  struct Victim {
    int db;
    uint64_t hash;
    uint64_t merit;  // The least goes first.
  };

  void run_slice();
  bool is_over();
  size_t cache_size();
  size_t footprint_of(const Value& value) const;
  uint64_t merit_of(const Value& value) const;
  void sample();
  bool evict_one();

  Engine& engine_;
  Keyspace& keyspace_;
  EvictionPolicy policy_ = EvictionPolicy::noeviction;
  size_t limit_ = 0;
  std::function<size_t()> memory_in_use_;
  std::unique_ptr<Candidates> candidates_;
  std::vector<Victim> pool_;  // The best that samples have found. The last is the next to go.
  uint64_t effects_seen_ = 0;
  bool is_behind_ = false;
  bool found_none_ = false;
  size_t pinned_ = 0;  // Evicted, but held by a snapshot.
  size_t mean_footprint_ = 0;
  Instant measured_at_ = Instant::min();
};

}  // namespace millrace::shortage
