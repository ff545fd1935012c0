#pragma once

#include "broker/engine/engine.h"
#include "broker/engine/transaction.h"
#include "broker/limits/held_lines.h"
#include "broker/limits/limit.h"

namespace millrace::limits {

/// The QFULL of a write that would not fit even if its queue were empty.
class TooLarge : public CommandError {
 public:
  using CommandError::CommandError;
};

/// Decides whether a request that adds to a queue runs, waits or is refused.
class Admission {
 public:
  Admission(Engine& engine, Waiters& waiters) : engine_{engine}, held_lines_{engine.keyspace(), waiters} {}

  HeldLines& held_lines() { return held_lines_; }

  /// For a command that states a Demand. Returns false if it has been given a Wait, and refuses it with QFULL.
  bool admit(Call& call);
  /// Refuses `call` if the request that it would schedule is larger than the whole limit of its target.
  void admit_for_later(Call& call, Words request);
  /// Counts a producer whose wait has run out, and returns its error.
  Bytes time_out(int db, View key);

  /// Refuses EXEC's `call` if the queued requests would together pass a limit. If not, none of them will be refused.
  void begin_transaction(Call& call, const Transaction& transaction);
  void end_transaction() { in_transaction_ = false; }
  void begin_script() {
    if (!in_transaction_) writes_before_job_ = writes();
  }
  /// Whether a refusal now would leave half a job.
  bool is_under_way(Origin origin) const;

 private:
  /// It grows with every effect but the expiry of a key, which a mere look can cause.
  uint64_t writes() const { return engine_.keyspace().stats().effects - engine_.keyspace().stats().expired_keys; }
  void count_refusal(int db, View key);

  Engine& engine_;
  HeldLines held_lines_;
  uint64_t writes_before_job_ = 0;  // The transaction that is running, or else the script.
  bool in_transaction_ = false;
};

}  // namespace millrace::limits
