#include "benchmarks/compare/run.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>

#include "benchmarks/compare/failure.h"
#include "benchmarks/compare/server.h"

namespace millrace::bench {

Run::Run(Endpoint server, Seconds duration) : server_(std::move(server)), duration_(duration) { connect(); }

Run::~Run() {
  // After a failure these connections may be in mid-reply or blocked, so the cleaning needs one of its own.
  connections_.clear();
  try {
    for (const auto& key : names_) Connection(loop_, server_.port).call({"DEL", key});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cannot delete the run's keys: %s\n", error.what());
  }
}

std::string Run::name(std::string_view role) {
  const auto prefix =
      server_.key_prefix.empty() ? fmt::format("bench:{:08x}", std::random_device{}()) : server_.key_prefix;
  return names_.emplace_back(fmt::format("{}:{}", prefix, role));
}

void Run::measure() {
  const auto compactions_before = compactions();
  const auto server_before = server_cpu_time();
  const auto leader_before = server_.leader_pid ? cpu_time(*server_.leader_pid) : Seconds{};
  const auto generator_before = cpu_time(getpid());
  const auto start = Clock::now();
  deadline_ = start + std::chrono::duration_cast<Clock::duration>(duration_);

  for (const auto& task : background_) task.start();
  for (const auto& task : tasks_) task.start();
  for (const auto& task : tasks_) loop_.run_until([&] { return task.done(); });

  const Seconds elapsed = Clock::now() - start;
  result_.messages_per_second = static_cast<double>(messages_) / elapsed.count();
  result_.generator_cpu = (cpu_time(getpid()) - generator_before) / elapsed;
  if (const auto after = server_cpu_time(); after && server_before) {
    result_.server_cpu = (*after - *server_before) / elapsed;
  }
  if (server_.leader_pid) result_.leader_cpu = (cpu_time(*server_.leader_pid) - leader_before) / elapsed;
  if (const auto after = compactions(); after && compactions_before) result_.compactions = *after - *compactions_before;
  summarise_delays();
}

Result Run::finish() const {
  for (const auto& connection : connections_) {
    if (!connection.unread().empty()) fail("received {} after the last reply", excerpt(connection.unread()));
  }
  return result_;
}

std::optional<double> Run::compactions() {
  const auto count = info_field(control(), "persistence", "aof_rewrites");
  return count ? std::optional(std::stod(*count)) : std::nullopt;
}

std::optional<Seconds> Run::server_cpu_time() const {
  if (server_.pids.empty()) return std::nullopt;
  Seconds total{};
  for (const pid_t pid : server_.pids) total += cpu_time(pid);
  return total;
}

void Run::summarise_delays() {
  if (delays_ms_.empty()) fail("the run was too short to measure anything");
  std::ranges::sort(delays_ms_);
  const auto percentile = [&](double share) {
    return delays_ms_[static_cast<std::size_t>(std::ceil(share * static_cast<double>(delays_ms_.size()))) - 1];
  };
  result_.p50_ms = percentile(0.5);
  result_.p99_ms = percentile(0.99);
  result_.max_ms = delays_ms_.back();
  result_.negative_delays = static_cast<int>(std::ranges::lower_bound(delays_ms_, 0.0) - delays_ms_.begin());
}

}  // namespace millrace::bench
