#include "broker/shortage/evictor.h"

#include <algorithm>

#include "broker/keyspace/inspection.h"
#include "broker/shortage/candidates.h"
#include "broker/store/page_pool.h"

namespace millrace::shortage {
namespace {

// Shares of the limit, in hundredths.
constexpr size_t evict_from = 72;       // Just short of where pages start to spill.
constexpr size_t cache_keeps = 25;      // However large the queues, which can spill instead.
constexpr size_t always_evict_at = 80;  // Of what cannot spill: just short of where producers are refused.

constexpr size_t least_per_slice = 128;
constexpr size_t samples_per_victim = 8;
constexpr size_t most_samples_in_vain = 256;
constexpr size_t pool_size = 16;
constexpr size_t nodes_freed_per_step = 16;
constexpr size_t samples_per_measure = 16;
constexpr size_t measures_in_mean = 8;
constexpr std::chrono::milliseconds measure_interval{10};
// The type's own members, and its entries in the keyspace and among the candidates.
constexpr size_t overhead_per_key = sizeof(Value) + 96;

bool needs_expiry(EvictionPolicy policy) { return policy >= EvictionPolicy::volatile_lru; }
bool goes_by_frequency(EvictionPolicy policy) {
  return policy == EvictionPolicy::allkeys_lfu || policy == EvictionPolicy::volatile_lfu;
}

}  // namespace

Evictor::Evictor(Engine& engine) : engine_{engine}, keyspace_{engine.keyspace()} {}
Evictor::~Evictor() = default;

void Evictor::configure(EvictionPolicy policy, size_t limit, std::function<size_t()> memory_in_use) {
  const bool evicts = policy != EvictionPolicy::noeviction && limit > 0;
  if (!evicts || needs_expiry(policy) != needs_expiry(policy_)) candidates_.reset();
  if (evicts && !candidates_) {
    candidates_ = std::make_unique<Candidates>(keyspace_, engine_.registry(), needs_expiry(policy));
    candidates_->survey();
  }
  policy_ = policy;
  limit_ = limit;
  memory_in_use_ = std::move(memory_in_use);
  keyspace_.count_uses(goes_by_frequency(policy));
  pool_.clear();
  is_behind_ = evicts;
  found_none_ = false;
  effects_seen_ = keyspace_.stats().effects;
}

bool Evictor::can_make_room() const {
  return candidates_ && (!candidates_->is_complete() || (candidates_->size() > 0 && !found_none_));
}

void Evictor::run_slice() {
  candidates_->survey();
  if (!engine_.journal().holds_snapshot() && !Node::has_garbage()) pinned_ = 0;
  size_t left = least_per_slice + 2 * (keyspace_.stats().effects - effects_seen_);
  keyspace_.events().begin_command({});
  for (; left > 0 && candidates_->size() > 0 && is_over(); --left) {
    // What has been dropped already may be enough, once it is freed.
    if (Node::has_garbage()) {
      Node::collect_garbage(nodes_freed_per_step);
    } else if (!evict_one()) {
      break;
    }
  }
  is_behind_ = left == 0 || !candidates_->is_complete();
  effects_seen_ = keyspace_.stats().effects;
}

bool Evictor::is_over() {
  const auto share = [&](size_t hundredths) { return limit_ / 100 * hundredths; };
  const PagePool& pages = PagePool::of_thread();
  const size_t in_use = memory_in_use_();
  if (in_use + pages.spilled_bytes() <= share(evict_from) + pinned_) return false;
  return in_use > pages.resident_bytes() + share(always_evict_at) + pinned_ || cache_size() > share(cache_keeps);
}

// Pages do not know their keys, so this is judged from samples.
size_t Evictor::cache_size() {
  if (const Instant now = engine_.clock().monotonic(); now >= measured_at_ + measure_interval || mean_footprint_ == 0) {
    measured_at_ = now;
    size_t sum = 0;
    for (size_t i = 0; i < samples_per_measure; ++i) {
      if (const Value* value = candidates_->find(candidates_->next())) sum += footprint_of(*value);
    }
    const size_t weight = mean_footprint_ == 0 ? 0 : measures_in_mean - 1;
    mean_footprint_ = (mean_footprint_ * weight + sum / samples_per_measure) / (weight + 1);
  }
  return mean_footprint_ * candidates_->size();
}

size_t Evictor::footprint_of(const Value& value) const {
  const auto* inspection = engine_.registry().facet<Inspection>(value.type());
  return overhead_per_key + value.key().size() + (inspection ? inspection->memory(value) : 0);
}

uint64_t Evictor::merit_of(const Value& value) const {
  if (policy_ == EvictionPolicy::volatile_ttl) return value.expires_at();
  if (policy_ == EvictionPolicy::allkeys_random || policy_ == EvictionPolicy::volatile_random) return 0;
  const uint64_t last_use = keyspace_.last_use(value);
  return goes_by_frequency(policy_) ? uint64_t{keyspace_.frequency(value)} << 32 | last_use : last_use;
}

void Evictor::sample() {
  size_t wanted = std::min(samples_per_victim, candidates_->size());
  for (size_t tries = std::min(most_samples_in_vain, candidates_->size()); tries > 0 && wanted > 0; --tries) {
    const Candidates::Key key = candidates_->next();
    const Value* value = candidates_->find(key);
    if (value == nullptr) continue;
    --wanted;
    std::erase_if(pool_, [&](const Victim& victim) { return Candidates::Key{victim.db, victim.hash} == key; });
    const uint64_t merit = merit_of(*value);
    pool_.insert(std::ranges::lower_bound(pool_, merit, std::greater{}, &Victim::merit), {key.db, key.hash, merit});
    if (pool_.size() > pool_size) pool_.erase(pool_.begin());
  }
}

bool Evictor::evict_one() {
  sample();
  for (; !pool_.empty(); pool_.pop_back()) {
    const Victim victim = pool_.back();
    const Value* value = candidates_->find({victim.db, victim.hash});
    if (value == nullptr || merit_of(*value) > victim.merit) continue;  // It has been used since.
    if (!keyspace_.is_served(victim.db, victim.hash)) continue;
    pool_.pop_back();
    const Bytes name{value->key()};
    if (engine_.journal().holds_snapshot()) pinned_ += footprint_of(*value);
    WriteAny{keyspace_, victim.db, name}.emit_quietly(DropKey{});
    ++keyspace_.stats().evicted_keys;
    keyspace_.events().announce(EventClass::evicted, "evicted", victim.db, name);
    found_none_ = false;
    return true;
  }
  found_none_ = true;
  return false;
}

}  // namespace millrace::shortage
