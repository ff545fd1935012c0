#pragma once

#include <optional>

#include "broker/keyspace/keyspace.h"

namespace millrace {

/// Alarms are set by the wall clock, so a step back makes them late for a value that counts real time, such as a
/// lease. After such a step this rings the alarm of every value that has one, a few keys at a time.
class ClockWatch {
 public:
  ClockWatch(const Clock& clock, Keyspace& keyspace) : clock_{clock}, keyspace_{keyspace}, lead_{lead()} {}

  void look();
  bool is_ringing() const { return db_ < database_count; }

 private:
  Duration lead() const { return clock_.wall() - clock_.monotonic().time_since_epoch(); }
  void ring_some();

  const Clock& clock_;
  Keyspace& keyspace_;
  Duration lead_;  // The most that the wall clock has been ahead of the monotonic one since the last step back.
  int db_ = database_count;
  uint64_t cursor_ = 0;
};

}  // namespace millrace
