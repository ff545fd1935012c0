#include "broker/keyspace/keyspace.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <algorithm>

#include "broker/keyspace/key.h"

namespace millrace {
namespace {

// A key that seems to have been idle for longer was used ahead of a clock that has since stepped back.
constexpr uint32_t longest_idle = 190 * 24 * 60 * 60;
constexpr uint32_t frequency_factor = 10;  // A million uses fill the counter.

absl::string_view as_absl(View key) { return {key.data(), key.size()}; }

}  // namespace

struct Keyspace::Watchers {
  std::array<absl::flat_hash_map<Bytes, absl::InlinedVector<Watcher*, 1>>, stored_database_count> by_key;
};

Keyspace::Keyspace(FrozenTime& time) : time_{time}, watchers_{std::make_unique<Watchers>()} {
  set_rough_time(time.now());
}
Keyspace::~Keyspace() = default;

uint64_t Keyspace::scan(int db, uint64_t cursor, absl::FunctionRef<void(const Value&)> visit) const {
  const uint64_t first = hash_of_cursor(cursor);
  values_[db].for_each_between(first, UINT64_MAX, [&](uint64_t hash, const Value& value) {
    if (!has_expired(value) && is_served(db, hash)) visit(value);
  });
  return cursor_of_hash(values_[db].next_range(first));
}

Keyspace::Snapshot Keyspace::snapshot() {
  ++generation_;
  return values_;
}

void Keyspace::serve_slots(const SlotSet* slots) {
  served_slots_ = slots;
  std::erase_if(put_off_, [&](const Bytes& name) {
    const KeyName key{0, name};
    if (!is_served(0, key.hash)) return find(key) == nullptr;
    ring(0, name);
    return true;
  });
}

void Keyspace::log_to(Writer* journal) {
  journal_ = journal;
  undo_effects(undoes_);
}

void Keyspace::undo_effects(bool undoes) {
  undoes_ = undoes;
  events_.mute(undoes);
  writer_ = undoes ? nullptr : journal_;
}

void Keyspace::remember(const KeyName& key) {
  if (!undoes_) return;
  if (!originals_.empty() && originals_.back().db == key.db && originals_.back().key == key.name) return;
  const Value* value = find(key);
  originals_.push_back({key.db, Bytes{key.name}, Ref{value ? static_cast<Value*>(value->clone()) : nullptr}});
}

void Keyspace::restore_originals() {
  for (; !originals_.empty(); originals_.pop_back()) {
    auto& [db, key, value] = originals_.back();
    value ? void(install({db, key}, std::move(value))) : void(remove({db, key}));
  }
}

uint32_t Keyspace::idle_seconds(const Value& value) const {
  const uint32_t idle = (rough_seconds_ - value.touched_at_) & Value::clock_mask;
  return idle > longest_idle ? 0 : idle;
}

uint8_t Keyspace::frequency(const Value& value) const {
  const uint32_t idle_minutes = rough_seconds_ / 60 - last_use(value) / 60;
  return static_cast<uint8_t>(value.frequency_ - std::min<uint32_t>(value.frequency_, idle_minutes));
}

void Keyspace::set_use(Value& value, uint32_t seconds_ago, uint8_t frequency) const {
  value.touched_at_ = (rough_seconds_ - std::min(seconds_ago, longest_idle)) & Value::clock_mask;
  value.frequency_ = frequency;
}

void Keyspace::count_use(Value& value) {
  const uint8_t old = frequency(value);
  const bool counts =
      old < UINT8_MAX && dice_.below((old - std::min(old, first_frequency)) * frequency_factor + 1) == 0;
  value.frequency_ = static_cast<uint8_t>(old + (counts ? 1 : 0));
}

Value* Keyspace::expire(const KeyName& key) {
  WriteAny{*this, key.db, key.name}.emit_quietly(DropKey{});
  ++stats_.expired_keys;
  events_.announce(EventClass::expired, "expired", key.db, key.name);
  return nullptr;
}

void Keyspace::count_read(const KeyName& key, bool found) {
  ++(found ? stats_.hits : stats_.misses);
  if (!found) events_.announce(EventClass::miss, "keymiss", key.db, key.name);
}

Value& Keyspace::install(const KeyName& key, Ref<Value> value) {
  remove(key);
  Value& installed = *value;
  installed.key_ = CompactBytes{key.name};
  installed.armed_for_ = never;
  set_use(installed, 0, first_frequency);
  if (census_) census_->on_key(key, &installed);
  if (queue_census_ && installed.meter()) queue_census_->on_install(key, installed);
  expiring_[key.db] += installed.expires_at_ != never;
  values_[key.db].insert(key.hash, std::move(value));
  ++generation_;
  arm(key.db, installed);
  notify(key);
  return installed;
}

Ref<Value> Keyspace::remove(const KeyName& key) {
  Ref<Value> value = values_[key.db].take(key.hash, named(key.name));
  if (!value) return value;
  if (census_) census_->on_key(key, nullptr);
  if (queue_census_ && value->meter()) queue_census_->on_remove(key, *value);
  ++generation_;
  expiring_[key.db] -= value->expires_at_ != never;
  rearm(key.db, value.edit(), never);
  notify(key);
  return value;
}

void Keyspace::set_expiry(const KeyName& key, Millis time) {
  Value& value = *edit(key);
  expiring_[key.db] += (time != never) - (value.expires_at_ != never);
  value.expires_at_ = time;
  if (census_) census_->on_key(key, &value);
  arm(key.db, value);
  notify(key);
}

void Keyspace::clear(int db) {
  const NodeTable<Value> dropped = std::exchange(values_[db], {});
  alarms_[db] = {};
  if (census_) census_->on_clear(db);
  if (queue_census_) queue_census_->on_clear(db);
  expiring_[db] = 0;
  ++clears_;
  ++generation_;
  notify_watchers_of_keys_in(db, dropped);
}

void Keyspace::reset() {
  for (int db = 0; db < stored_database_count; ++db) clear(db);
  clears_ = 0;
  Node::collect_garbage(SIZE_MAX);
}

void Keyspace::swap(int db, int other) {
  std::swap(values_[db], values_[other]);
  std::swap(alarms_[db], alarms_[other]);
  if (census_) census_->on_swap(db, other);
  if (queue_census_) queue_census_->on_swap(db, other);
  std::swap(expiring_[db], expiring_[other]);
  ++generation_;
  for (const int watched : {db, other}) {
    for (const int holder : {db, other}) notify_watchers_of_keys_in(watched, values_[holder]);
  }
}

void Keyspace::notify_watchers_of_keys_in(int db, const NodeTable<Value>& values) {
  for (const auto& [name, watchers] : watchers_->by_key[db]) {
    if (const KeyName key{db, name}; values.find(key.hash, named(name))) notify_watchers(key);
  }
}

void Keyspace::watch(int db, View key, Watcher& watcher) {
  const auto [entry, added] = watchers_->by_key[db].try_emplace(as_absl(key));
  entry->second.push_back(&watcher);
  watched_keys_ += added;
}

void Keyspace::unwatch(int db, View key, Watcher& watcher) {
  auto& by_key = watchers_->by_key[db];
  const auto entry = by_key.find(as_absl(key));
  auto& watchers = entry->second;
  watchers.erase(std::ranges::find(watchers, &watcher));
  if (!watchers.empty()) return;
  by_key.erase(entry);
  --watched_keys_;
}

void Keyspace::notify_watchers(const KeyName& key, bool is_bookkeeping) {
  const auto& by_key = watchers_->by_key[key.db];
  const auto entry = by_key.find(as_absl(key.name));
  if (entry == by_key.end()) return;
  for (Watcher* watcher : entry->second) is_bookkeeping ? watcher->on_bookkeeping() : watcher->on_change();
}

void Keyspace::rearm(int db, Value& value, Millis time) {
  time = std::max<Millis>(time, 0);
  alarms_[db].move(value.key(), std::exchange(value.armed_for_, time), time);
}

void Keyspace::arm(int db, Value& value) {
  arm(db, value, std::min(value.next_alarm(), value.expires_at_ == never ? never : value.expires_at_ + 1));
}

void Keyspace::ring(int db, View key) {
  if (Value* value = edit({db, key})) arm(db, *value, 0);
}

Millis Keyspace::next_alarm() const {
  Millis earliest = never;
  for (int db = 0; db < database_count; ++db) earliest = std::min(earliest, alarms_[db].first_time());
  return earliest;
}

std::pair<int, Bytes> Keyspace::take_alarm() {
  set_rough_time(time_.now());  // No client may have set it for hours.
  const Millis earliest = next_alarm();
  int db = 0;
  while (alarms_[db].first_time() != earliest) ++db;
  Bytes key{alarms_[db].first_name()};
  rearm(db, *edit({db, key}), never);
  return {db, std::move(key)};
}

}  // namespace millrace
