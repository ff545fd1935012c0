#include "broker/engine/clock_watch.h"

#include <vector>

namespace millrace {
namespace {

// The two clocks are not read at one instant, so their distance is never exact.
constexpr std::chrono::milliseconds smallest_step{100};
constexpr int scan_steps_per_batch = 32;

}  // namespace

void ClockWatch::look() {
  const Duration present = lead();
  lead_ = std::max(lead_, present);
  if (lead_ - present >= smallest_step) {
    lead_ = present;
    db_ = 0;
    cursor_ = 0;
  }
  for (int step = 0; step < scan_steps_per_batch && is_ringing(); ++step) ring_some();
}

void ClockWatch::ring_some() {
  std::vector<Bytes> keys;
  cursor_ = keyspace_.scan(db_, cursor_, [&](const Value& value) {
    if (value.next_alarm() != never) keys.emplace_back(value.key());
  });
  for (const View key : keys) keyspace_.ring(db_, key);
  if (cursor_ == 0) ++db_;
}

}  // namespace millrace
