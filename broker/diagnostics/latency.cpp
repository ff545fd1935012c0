#include "broker/diagnostics/latency.h"

#include <fmt/core.h>

#include <algorithm>

namespace millrace::diagnostics {
namespace {

constexpr size_t max_spikes = 160;

View advice_on(View event) {
  if (event == "command") return "A command, script or transaction held up all others. SLOWLOG GET names it.";
  if (event == "fast-command") return "A command that does little took long. Look for a starved CPU, or for swapping.";
  if (event == "commit") return "Replies waited for the disk to sync. Look for other users of that disk.";
  if (event == "alarms") return "Expiry or scheduled delivery ran long. Look for very large values.";
  if (event == "spill-read") return "A slow command read spilled data from disk. A higher maxmemory would help.";
  if (event == "spill-write") return "A command waited for data to move to disk. A higher maxmemory would help.";
  if (event == "eviction") return "Keys were evicted to free memory.";
  return "Work between batches, such as the start or end of a snapshot, ran long.";
}

}  // namespace

void LatencyMonitor::note(View event, Duration time) {
  if (time < threshold) return;
  const Spike spike{clock_.unix_millis() / 1000, std::chrono::floor<std::chrono::milliseconds>(time).count()};
  auto& [spikes, worst] = events[event];
  worst = std::max(worst, spike.millis);
  if (spikes.empty() || spikes.back().second != spike.second) spikes.push_back(spike);
  spikes.back().millis = std::max(spikes.back().millis, spike.millis);
  if (spikes.size() > max_spikes) spikes.pop_front();
}

Bytes LatencyMonitor::report() const {
  if (events.empty()) {
    return threshold == Duration::max()
               ? "Latency monitoring is off. Turn it on with CONFIG SET latency-monitor-threshold <milliseconds>.\n"
               : "Nothing has taken as long as latency-monitor-threshold.\n";
  }
  Bytes text;
  for (const auto& [event, history] : events) {
    int64_t total = 0;
    for (const Spike& spike : history.spikes) total += spike.millis;
    text += fmt::format("{}: {} latency spikes (average {} ms, worst {} ms), the last {} s ago.\n  {}\n", event,
                        history.spikes.size(), total / std::ssize(history.spikes), history.worst,
                        clock_.unix_millis() / 1000 - history.spikes.back().second, advice_on(event));
  }
  return text;
}

Bytes LatencyMonitor::graph(View event, const History& history) const {
  constexpr int64_t width = 60;
  const auto [low, high] = std::ranges::minmax(history.spikes, {}, &Spike::millis);
  Bytes text =
      fmt::format("{} - high {} ms, low {} ms (all time high {} ms)\n", event, high.millis, low.millis, history.worst);
  for (const auto& [second, millis] : history.spikes) {
    text += fmt::format("{:>6} s ago {:>6} ms {}\n", clock_.unix_millis() / 1000 - second, millis,
                        Bytes(std::max<int64_t>(millis * width / high.millis, 1), '#'));
  }
  return text;
}

}  // namespace millrace::diagnostics
