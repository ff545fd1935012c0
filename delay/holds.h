#pragma once

#include "broker/keyspace/key.h"
#include "broker/limits/held_lines.h"
#include "delay/sorted_set.h"

namespace millrace::delay {

/// The held lanes of one sorted set, and what each waits for. It is valid until the set's next effect.
class Holds {
 public:
  static constexpr Millis longest_wait = 10'000;

  /// If the set is new to its key, as after a restart or a RENAME, every lane that it holds is one to try again.
  Holds(limits::HeldLines& lines, const Write<SortedSet>& set);

  /// Its parts are the lanes.
  limits::Holder& holder() const { return holder_; }

  /// Takes a lane whose first action might go through now.
  std::optional<Bytes> take_retry(Millis now);
  void retry_at_once(View lane) { retries_.parts.emplace(lane); }
  /// The lane is to be tried again by then. It must be at most `longest_wait` from now.
  void await_time(View lane, Millis time, View reason);

 private:
  limits::Holder& holder_;
  Retries& retries_;
};

}  // namespace millrace::delay
