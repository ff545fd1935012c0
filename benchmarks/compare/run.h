#pragma once

#include <sys/types.h>

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "benchmarks/compare/network.h"
#include "benchmarks/compare/task.h"

namespace millrace::bench {

/// What one run measured. Processor shares are fractions of one core.
struct Result {
  double messages_per_second = 0;
  double p50_ms = 0;
  double p99_ms = 0;
  double max_ms = 0;
  int negative_delays = 0;  ///< Scheduled messages that came early.
  double generator_cpu = 0;
  std::optional<double> server_cpu;
  std::optional<double> leader_cpu;
  std::optional<double> compactions;
};

struct Endpoint {
  Port port;
  std::vector<pid_t> pids;  ///< Of all the processes that work for it, if they are known.
  bool needs_wait = false;  ///< Whether its replicas sync a write only in time for `wait_for_replicas`.
  std::optional<pid_t> leader_pid;
  std::string key_prefix;  ///< A hash tag of one of its slots. If it is empty, each name gets a random prefix.
};

inline Command wait_for_replicas() { return {"WAITAOF", "1", "2", "0"}; }
inline void expect_synced_everywhere(Reply& reply) { reply.expect_array(2).expect_integer(1).expect_integer(2); }

/// One workload against one server. The workload sets up its keys, adds tasks, calls measure() once, and then checks
/// what is left on the server.
class Run {
 public:
  Run(Endpoint server, Seconds duration);
  /// Deletes the keys that name() gave out.
  ~Run();

  /// A name for a key or channel that nothing else on the server uses.
  std::string name(std::string_view role);
  Connection& connect() { return connections_.emplace_back(loop_, server_.port); }
  Loop& loop() { return loop_; }
  /// A connection for the steps before and after the measurement.
  Connection& control() { return connections_.front(); }
  /// Sends one command on the control connection and waits for its reply.
  Reply& call(const Command& command) { return control().call(command); }

  /// The measurement lasts until every task added with spawn() has returned. Background tasks need never return.
  void spawn(Task task) { tasks_.push_back(std::move(task)); }
  void spawn_background(Task task) { background_.push_back(std::move(task)); }
  void measure();

  /// What ends each pipelined batch, in the same write. If it is not empty, its reply is for
  /// `expect_synced_everywhere`.
  std::string batch_ending() const { return server_.needs_wait ? encode(wait_for_replicas()) : ""; }

  Seconds duration() const { return duration_; }
  bool has_time() const { return Clock::now() < deadline_; }
  void count(std::int64_t messages) { messages_ += messages; }
  void record_delay(std::chrono::duration<double, std::milli> delay) { delays_ms_.push_back(delay.count()); }
  void record_round_trip(Clock::time_point sent) { record_delay(Clock::now() - sent); }

  /// Fails if the server sent anything that no task asked for.
  Result finish() const;

 private:
  std::optional<double> compactions();
  std::optional<Seconds> server_cpu_time() const;
  void summarise_delays();

  Endpoint server_;
  Seconds duration_;
  std::vector<std::string> names_;
  Loop loop_;
  std::deque<Connection> connections_;
  std::vector<Task> tasks_;
  std::vector<Task> background_;
  Clock::time_point deadline_;
  std::int64_t messages_ = 0;
  std::deque<double> delays_ms_;  // A vector's growth would stall the generator and show up as latency.
  Result result_;
};

}  // namespace millrace::bench
