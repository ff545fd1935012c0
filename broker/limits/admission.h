#pragma once

#include "broker/engine/engine.h"
#include "broker/engine/transaction.h"
#include "broker/limits/limit.h"

namespace millrace::limits {

/// Decides whether a request that adds to a queue runs, waits or is refused.
class Admission {
 public:
  explicit Admission(Engine& engine) : engine_{engine} {}

  /// For a command that states a Demand. Returns false if it has been given a Wait, and refuses it with QFULL.
  bool admit(Call& call);
  /// Counts a producer whose wait has run out, and returns its error.
  Bytes time_out(int db, View key);

  /// Refuses EXEC's `call` if the queued requests would together pass a limit. If not, none of them will be refused.
  void begin_transaction(Call& call, const Transaction& transaction);
  void end_transaction() { in_transaction_ = false; }
  void begin_script() { writes_before_script_ = writes(); }

 private:
  /// It grows with every effect but the expiry of a key, which a mere look can cause.
  uint64_t writes() const { return engine_.keyspace().stats().effects - engine_.keyspace().stats().expired_keys; }
  /// Whether a refusal now would leave half a job.
  bool is_under_way(Origin origin) const;
  void count_refusal(int db, View key);

  Engine& engine_;
  uint64_t writes_before_script_ = 0;
  bool in_transaction_ = false;
};

}  // namespace millrace::limits
