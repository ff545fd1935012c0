#pragma once

#include <absl/functional/function_ref.h>

#include <array>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "broker/base/hash.h"
#include "broker/base/hash_slot.h"
#include "broker/base/random.h"
#include "broker/keyspace/value.h"
#include "broker/store/archive.h"
#include "broker/store/node_table.h"
#include "broker/store/timetable.h"

namespace millrace {

constexpr int database_count = 16;
/// One more, which clients cannot name: for what is kept like data but is no key of theirs, such as function libraries.
constexpr int hidden_database = database_count;
/// And one beside each, for what belongs to the name of a key and outlasts its value, such as a limit.
constexpr int shadow_database(int db) { return hidden_database + 1 + db; }
/// And a last one, for what nodes must know of the log that they share.
constexpr int log_database = shadow_database(database_count);
constexpr int stored_database_count = log_database + 1;

/// In a cluster a key's hash starts with its slot, so each slot's keys lie together with no index. It is set while the
/// thread's keyspace is empty.
inline thread_local bool keys_have_slots = false;

struct KeyName {
  KeyName(int database, View key) : db{database}, name{key}, hash{hash_bytes(key, table_seed)} {
    if (keys_have_slots) hash = uint64_t{hash_slot_of(key)} << (64 - slot_bits) | hash >> slot_bits;
  }

  int db;
  View name;
  uint64_t hash;
};

/// As it lies in the log.
template <class Effect>
void write_effect(Writer& writer, int db, View key, const Effect& effect) {
  writer(Effect::id, db);
  writer.put_repeated(RepeatedName::key, key);
  writer(effect);
}

/// Learns of each effect on a key, its removal included. It is told in the middle of a command, so it should only
/// take note: it must not emit, watch or unwatch. It may call `Keyspace::ring`.
class Watcher {
 public:
  virtual ~Watcher() = default;
  virtual void on_change() = 0;
  /// For an effect that cannot give a blocked command anything, such as an acknowledgement.
  virtual void on_bookkeeping() { on_change(); }
};

/// Follows which keys there are. It is told in the middle of an effect, and must not touch the keyspace.
class Census {
 public:
  virtual ~Census() = default;
  /// The key has a new value or expiry, or with null, has gone.
  virtual void on_key(const KeyName& key, const Value* value) = 0;
  virtual void on_clear(int db) = 0;
  virtual void on_swap(int db, int other) = 0;
};

/// Follows the values that have a Meter. It is told in the middle of an effect, and must not change the keyspace.
class QueueCensus {
 public:
  virtual ~QueueCensus() = default;
  virtual void on_install(const KeyName& key, const Value& queue) = 0;
  virtual void on_remove(const KeyName& key, const Value& queue) = 0;
  /// For an effect on a queue that is followed, and for a change of a name's limit.
  virtual void on_change(const KeyName& key) = 0;
  virtual void on_clear(int db) = 0;
  virtual void on_swap(int db, int other) = 0;
};

/// Why a key is looked up. Only a read counts as a hit or miss, and a replay sees keys whose time is up.
enum class Intent : uint8_t { read, write, replay };

struct KeyspaceStats {
  uint64_t hits = 0;
  uint64_t misses = 0;
  uint64_t expired_keys = 0;
  uint64_t evicted_keys = 0;
  uint64_t effects = 0;
};

/// The numbered databases. Handlers reach it through the keys of key.h, and only effects call what changes it.
class Keyspace {
 public:
  /// The contents at one instant. Another thread may read it, but only this one may copy or destroy it.
  using Snapshot = std::array<NodeTable<Value>, stored_database_count>;

  explicit Keyspace(FrozenTime& time);
  ~Keyspace();

  size_t size(int db) const { return values_[db].size(); }
  size_t expiring(int db) const { return expiring_[db]; }
  bool has_expired(const Value& value) const { return value.expires_at_ != never && value.expires_at_ < time_.now(); }
  /// It may give a key that has expired.
  const Value* find(const KeyName& key) const { return values_[key.db].find(key.hash, named(key.name)); }
  const Value* find_by_hash(int db, uint64_t hash) const {
    return values_[db].find(hash, [](const Value& /*value*/) { return true; });
  }
  /// Visits a few keys and returns the next cursor. A scan starts and ends with cursor 0, and visits exactly once each
  /// key that is there throughout. It skips those that have expired, or are not served.
  uint64_t scan(int db, uint64_t cursor, absl::FunctionRef<void(const Value&)> visit) const;
  const NodeTable<Value>& values(int db) const { return values_[db]; }
  Snapshot snapshot();

  /// For a node of a cluster, whenever the set changes. The alarms of other slots' keys are put off until they are in
  /// it.
  void serve_slots(const SlotSet* slots);
  bool is_served(int db, uint64_t hash) const {
    return served_slots_ == nullptr || db != 0 || (*served_slots_)[hash >> (64 - slot_bits)];
  }
  void put_off_alarm(View key) { put_off_.emplace(key); }

  /// The value, unshared from any snapshot. The pointer holds while `generation` stays the same.
  Value* edit(const KeyName& key) { return values_[key.db].edit(key.hash, named(key.name)); }
  uint64_t generation() const { return generation_; }
  /// The same for a command's first look at a key: if its time is up, it is removed.
  Value* open(const KeyName& key, Intent intent) {
    Value* value = edit(key);
    if (value && has_expired(*value) && intent != Intent::replay) [[unlikely]]
      value = expire(key);
    if (intent == Intent::read) count_read(key, value != nullptr);
    return value;
  }

  /// Keys are stamped with this time when used. It need not be exact, which spares reading the clock for each.
  void set_rough_time(Millis time) { rough_seconds_ = static_cast<uint32_t>(time / 1000); }
  void touch(Value& value) {
    if (!touches_) [[unlikely]]
      return;
    if (counts_uses_) [[unlikely]]
      count_use(value);
    value.touched_at_ = rough_seconds_ & Value::clock_mask;
  }
  /// While this is off, `touch` does nothing: see CLIENT NO-TOUCH.
  void allow_touches(bool allowed) { touches_ = allowed; }
  uint32_t idle_seconds(const Value& value) const;
  /// In Unix seconds.
  uint32_t last_use(const Value& value) const { return rough_seconds_ - idle_seconds(value); }
  /// While uses are counted, a key's frequency grows with their logarithm, and falls by one for each idle minute.
  void count_uses(bool counts) { counts_uses_ = counts; }
  bool counts_uses() const { return counts_uses_; }
  uint8_t frequency(const Value& value) const;
  static constexpr uint8_t first_frequency = 5;
  void set_use(Value& value, uint32_t seconds_ago, uint8_t frequency) const;

  /// Null is none.
  void report_to(Census* census) { census_ = census; }
  void report_queues_to(QueueCensus* census) { queue_census_ = census; }
  void note_queue_change(const KeyName& key) {
    if (queue_census_) queue_census_->on_change(key);
  }

  Events& events() { return events_; }
  KeyspaceStats& stats() { return stats_; }

  /// Replaces whatever the key holds. `value` must have no other owner, and keeps its expiry.
  Value& install(const KeyName& key, Ref<Value> value);
  /// Returns what the key held, if anything, with no other owner.
  Ref<Value> remove(const KeyName& key);
  /// The key must exist.
  void set_expiry(const KeyName& key, Millis time);
  void clear(int db);
  /// How often `clear` has been called.
  uint64_t clears() const { return clears_; }
  /// Frees all the data, for it to be loaded again.
  void reset();
  void swap(int db, int other);
  void notify(const KeyName& key, bool is_bookkeeping = false) {
    if (watched_keys_ > 0) notify_watchers(key, is_bookkeeping);
  }

  /// Effects are written to `journal` from now on.
  void log_to(Writer* journal);
  template <class Effect>
  void log(const KeyName& key, const Effect& effect) {
    ++stats_.effects;
    writer_ ? write_effect(*writer_, key.db, key.name, effect) : remember(key);
  }
  /// While this is on, effects are not logged, and `undo` takes them back. So a follower's reads see keys and fields
  /// expire as the leader's would, and its data stays what the log says. Each effect must be on its own key alone.
  void undo_effects(bool undoes);
  void undo() {
    if (!originals_.empty()) [[unlikely]]
      restore_originals();
  }

  void watch(int db, View key, Watcher& watcher);
  void unwatch(int db, View key, Watcher& watcher);

  /// Makes sure that the value's alarm rings no later than `time`.
  void arm(int db, Value& value, Millis time) {
    if (time < value.armed_for_) rearm(db, value, time);
  }
  /// The same, for its expiry and for the time that its content asks for.
  void arm(int db, Value& value);
  /// Makes the key's alarm ring at the first chance, if there is such a key.
  void ring(int db, View key);
  /// When the earliest alarm of any database rings. It may ring for nothing, if the value's time has moved since.
  Millis next_alarm() const;
  /// Disarms the earliest alarm and returns its database and key. There must be one.
  std::pair<int, Bytes> take_alarm();

 private:
  struct Watchers;
  struct Named {
    View name;
    bool operator()(const Value& value) const { return value.key() == name; }
  };
  static Named named(View name) { return {name}; }

  struct Original {
    int db;
    Bytes key;
    Ref<Value> value;  // Null if there was none.
  };

  void remember(const KeyName& key);
  void restore_originals();
  void count_use(Value& value);
  Value* expire(const KeyName& key);
  void count_read(const KeyName& key, bool found);
  void notify_watchers(const KeyName& key, bool is_bookkeeping = false);
  void notify_watchers_of_keys_in(int db, const NodeTable<Value>& values);
  void rearm(int db, Value& value, Millis time);

  FrozenTime& time_;
  Snapshot values_;
  std::array<size_t, stored_database_count> expiring_{};
  std::array<Timetable, stored_database_count> alarms_;
  std::unique_ptr<Watchers> watchers_;
  size_t watched_keys_ = 0;
  uint64_t generation_ = 1;
  uint64_t clears_ = 0;
  uint32_t rough_seconds_ = 0;
  bool counts_uses_ = false;
  bool touches_ = true;
  Random dice_{0};
  const SlotSet* served_slots_ = nullptr;
  std::set<Bytes> put_off_;
  Census* census_ = nullptr;
  QueueCensus* queue_census_ = nullptr;
  Writer* journal_ = nullptr;
  Writer* writer_ = nullptr;  // The journal, unless effects are to be undone.
  bool undoes_ = false;
  std::vector<Original> originals_;
  Events events_;
  KeyspaceStats stats_;
};

}  // namespace millrace
