#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace millrace::bench {

class Run;

/// Messages in each request of the steps before and after a measurement.
constexpr int chunk = 1000;

struct Shape {
  int connections = 1;
  int depth = 1;           ///< Messages in each pipelined request.
  std::size_t size = 256;  ///< Bytes in each message.
  int backlog = 0;         ///< Messages that are scheduled or pending at the start.
};

/// Each connection sends LPUSHes, then as many BRPOPs, on one shared list.
void list_queue(Run& run, Shape shape);
/// Producers LPUSH one message at a time to as many workers, which wait in BRPOP.
void list_handoff(Run& run, Shape shape);
/// Each connection sends XADDs, then one XREADGROUP for each message, then one XACK for each.
void stream_group(Run& run, Shape shape);
/// The same, with one XREADGROUP and one XACK for the whole batch.
void stream_group_batched(Run& run, Shape shape);
/// The same as `stream_group`, with leases, backoff and dead letters.
void stream_policy(Run& run, Shape shape);
/// Each message is also given back once and read again. Half of the backlog is leased, and half waits for a retry.
void stream_retries(Run& run, Shape shape);
/// Each connection sends ZADDs, then as many ZPOPMINs, on a sorted set of 200,000 members.
void priority_queue(Run& run, Shape shape);
/// One publisher sends a batch whenever every subscriber has the last one. It counts deliveries.
void fanout(Run& run, Shape shape);
/// QDELAY delivers 1,000 messages a second to a worker in BLPOP, with the backlog scheduled behind them.
void lateness(Run& run, Shape shape);
/// Each connection sends QDELAYs that are due at once, then as many BLPOPs.
void delayed_queue(Run& run, Shape shape);
/// The backlog falls due at one instant. The round trips are those of other clients, which push and pop meanwhile.
void burst(Run& run, Shape shape);

enum class Figure {
  throughput,  ///< Messages a second and round-trip times.
  lateness,    ///< Receive time minus due time.
};

struct Workload {
  std::string_view name;
  void (*play)(Run&, Shape);
  Shape shape;
  Figure figure = Figure::throughput;
  bool millrace_only = false;

  /// Whether it ends its batches with `Run::batch_ending`.
  bool waits_for_replicas() const { return play == list_queue || play == stream_group || play == stream_group_batched; }
};

constexpr Workload native(std::string_view name, void (*play)(Run&, Shape), Shape shape,
                          Figure figure = Figure::throughput) {
  return {name, play, shape, figure, true};
}

inline constexpr std::array workloads{
    Workload{"list-50x32", list_queue, {50, 32}},
    Workload{"list-50x1", list_queue, {50, 1}},
    Workload{"list-1x1", list_queue, {1, 1}},
    Workload{"list-16x4-16k", list_queue, {16, 4, 16384}},
    Workload{"list-handoff-25+25", list_handoff, {25}},
    Workload{"stream-50x32", stream_group, {50, 32}},
    Workload{"stream-50x1", stream_group, {50, 1}},
    Workload{"stream-batched-50x32", stream_group_batched, {50, 32}},
    Workload{"zset-50x32", priority_queue, {50, 32, 16}},
    Workload{"zset-50x1", priority_queue, {50, 1, 16}},
    Workload{"fanout-200x32", fanout, {200, 32}},
    Workload{"fanout-1000x1", fanout, {1000, 1}},
    native("policy-50x32", stream_policy, {50, 32}),
    native("retries-10k", stream_retries, {50, 32, 32, 10'000}),
    native("retries-10m", stream_retries, {50, 32, 32, 10'000'000}),
    native("delayed-10k", delayed_queue, {50, 32, 32, 10'000}),
    native("delayed-10m", delayed_queue, {50, 32, 32, 10'000'000}),
    native("burst-1m", burst, {4, 1, 256, 1'000'000}),
    native("burst-10k-small", burst, {4, 1, 32, 10'000}),
    native("burst-10m-small", burst, {4, 1, 32, 10'000'000}),
    native("lateness", lateness, {.backlog = 1'000'000}, Figure::lateness),
};

}  // namespace millrace::bench
