#pragma once

#include <map>

#include "broker/keyspace/key.h"
#include "delay/sorted_set.h"

namespace millrace::delay {

/// Watches the targets of one sorted set's held actions, and rings the set's alarm when one of them changes.
///
/// It belongs to a key, and lapses when the set leaves that key. A set that holds actions and has no live Holds, as
/// after a restart or a RENAME, asks for an alarm at once, and so gets a new one.
class Holds final : private Watcher {
 public:
  static constexpr Millis longest_wait = 10'000;

  /// Every lane that the set holds starts as one to try again. `lapsed` gets this object when it is of no more use.
  Holds(Keyspace& keyspace, const Write<SortedSet>& set, std::vector<const Holds*>& lapsed);
  Holds(const Holds&) = delete;
  ~Holds() override;

  std::pair<int, Bytes> key() const { return {db_, key_}; }

  /// Takes a lane whose first action might go through now.
  std::optional<Bytes> take_retry(Millis now);
  /// The lane is to be tried again when its key changes.
  void await_change(View lane) { targets_.try_emplace(Bytes{lane}, *this, lane); }
  /// The lane is to be tried again by then. It must be at most `longest_wait` from now.
  void await_time(View lane, Millis time);
  void explain(View lane, Bytes reason) { retries_->reasons.insert_or_assign(Bytes{lane}, std::move(reason)); }
  /// The lane is empty.
  void forget(View lane);

 private:
  class Target final : private Watcher {
   public:
    Target(Holds& holds, View lane);
    Target(const Target&) = delete;
    ~Target() override;

   private:
    void on_change() override;

    Holds& holds_;
    Bytes lane_;
  };

  void on_change() override;

  Keyspace& keyspace_;
  int db_;
  Bytes key_;
  std::vector<const Holds*>& lapsed_;
  std::shared_ptr<Retries> retries_ = std::make_shared<Retries>();  // Null once lapsed.
  std::map<Bytes, Target> targets_;                                 // By lane.
};

}  // namespace millrace::delay
