#pragma once

#include "broker/diagnostics/latency.h"
#include "broker/diagnostics/stopwatch.h"
#include "broker/resp/output.h"

namespace millrace::diagnostics {

struct Options {
  /// `Duration::max()` turns either off.
  Duration slow_threshold = Duration::max();
  Duration latency_threshold = Duration::max();
  size_t slow_log_size = 0;
  /// The unsent output at which a monitor is dropped.
  size_t monitor_output_limit = SIZE_MAX;
};

struct SlowCall {
  uint64_t id;
  Millis at;
  Duration time;
  std::vector<Bytes> words;
  Bytes address;
  Bytes client_name;
};

/// What SLOWLOG, LATENCY and MONITOR show.
class Diagnostics {
 public:
  explicit Diagnostics(Engine& engine);

  void configure(const Options& options);
  /// Takes the time of a command that a client sent, and whether it read from disk.
  void note(const Call& call, Duration time, bool has_fetched);

  void add_monitor(Session& session);
  bool has_monitors() const { return !monitors_.empty(); }
  /// Like any output, the line leaves once the batch is committed.
  void show_to_monitors(const Call& call);

  Stopwatch stopwatch;
  LatencyMonitor latency;
  std::deque<SlowCall> slow_calls;  // Newest first.

 private:
  void trim_slow_log();

  Options options_;
  uint64_t next_slow_id_ = 0;
  std::vector<Session*> monitors_;
  Output line_{64 * kib};
};

}  // namespace millrace::diagnostics
