#include "broker/diagnostics/commands.h"

#include <fmt/core.h>

#include "broker/builtin/last_word.h"
#include "broker/diagnostics/diagnostics.h"
#include "broker/engine/engine.h"
#include "broker/engine/transaction.h"

namespace millrace::diagnostics {
namespace {

using std::chrono::microseconds;

void slowlog_get(Engine& engine, Reply& reply, LastWord wanted) {
  constexpr int64_t usual_count = 10;
  const auto limit = wanted.word ? parse_integer(*wanted.word) : usual_count;
  if (!limit || *limit < -1) refuse("ERR count should be greater than or equal to -1");
  const auto& calls = engine.diagnostics().slow_calls;
  const size_t count = std::min(calls.size(), static_cast<size_t>(*limit));
  reply.array(count);
  for (size_t i = 0; i < count; ++i) {
    const SlowCall& call = calls[i];
    reply.tuple(call.id, call.at / 1000, std::chrono::floor<microseconds>(call.time).count(), call.words, call.address,
                call.client_name);
  }
}

size_t slowlog_len(Engine& engine) { return engine.diagnostics().slow_calls.size(); }

Ok slowlog_reset(Engine& engine) {
  engine.diagnostics().slow_calls.clear();
  return {};
}

void latency_latest(Engine& engine, Reply& reply) {
  const auto& events = engine.diagnostics().latency.events;
  reply.array(events.size());
  for (const auto& [event, history] : events) {
    reply.tuple(event, history.spikes.back().second, history.spikes.back().millis, history.worst);
  }
}

void latency_history(Engine& engine, Reply& reply, View event) {
  const auto& events = engine.diagnostics().latency.events;
  const auto found = events.find(event);
  if (found == events.end()) return reply.array(0);
  reply.array(found->second.spikes.size());
  for (const auto& [second, millis] : found->second.spikes) reply.tuple(second, millis);
}

size_t latency_reset(Engine& engine, std::optional<Words> names) {
  return std::erase_if(engine.diagnostics().latency.events,
                       [&](const auto& entry) { return !names || std::ranges::count(*names, entry.first) > 0; });
}

void latency_doctor(Engine& engine, Reply& reply) { reply.verbatim(engine.diagnostics().latency.report()); }

void latency_graph(Engine& engine, Reply& reply, View event) {
  const LatencyMonitor& latency = engine.diagnostics().latency;
  const auto found = latency.events.find(event);
  if (found == latency.events.end()) refuse(fmt::format("ERR No samples available for event '{}'", event));
  reply.verbatim(latency.graph(event, found->second));
}

/// The running totals, at each power of two of microseconds that adds to them.
struct Totals {
  const Histogram& times;

  void send(Reply& reply) const {
    std::vector<std::pair<int64_t, uint64_t>> steps;
    uint64_t total = 0;
    for (microseconds bound{1}; total < times.count(); bound *= 2) {
      if (const uint64_t count = times.count_up_to(bound); count > total)
        steps.emplace_back(bound.count(), total = count);
    }
    reply.map(steps.size());
    for (const auto& [bound, count] : steps) {
      reply.send(bound);
      reply.send(count);
    }
  }
};

void latency_histogram(Engine& engine, Reply& reply, std::optional<Words> names) {
  std::vector<bool> is_wanted(engine.registry().commands().size(), !names);
  for (const View name : names.value_or(Words{})) {
    if (const Command* command = engine.registry().find(name)) is_wanted[command->number] = true;
  }
  std::vector<const Command*> commands;
  for (const Command& command : engine.registry().commands()) {
    const bool is_named = is_wanted[command.number] || (command.parent && is_wanted[command.parent->number]);
    if (is_named && command.stats.times.count() > 0) commands.push_back(&command);
  }
  reply.map(commands.size());
  for (const Command* command : commands) {
    reply.bulk(command->id);
    reply.fields("calls", command->stats.times.count(), "histogram_usec", Totals{command->stats.times});
  }
}

Ok monitor(Engine& engine, Session& session) {
  refuse_in_transaction(session);
  engine.diagnostics().add_monitor(session);
  return {};
}

}  // namespace

void declare_commands(const Registry::Group& group) {
  constexpr Flags flags = Flags::admin | Flags::no_script;
  group.add_container("SLOWLOG", "Inspects the commands that ran long.");
  group.add<slowlog_get>(
      {"SLOWLOG GET", "[count]", "Gives the latest slow commands: 10, or with -1 all.", Flags::admin});
  group.add<slowlog_len>({"SLOWLOG LEN", "", "Counts the slow commands that are kept.", Flags::admin});
  group.add<slowlog_reset>({"SLOWLOG RESET", "", "Forgets the slow commands.", Flags::admin});

  group.add_container("LATENCY", "Inspects delays.");
  group.add<latency_latest>({"LATENCY LATEST", "", "Gives the latest and the worst spike of each event.", flags});
  group.add<latency_history>({"LATENCY HISTORY", "event", "Gives an event's last 160 spikes.", flags});
  group.add<latency_reset>(
      {"LATENCY RESET", "[event [event ...]]", "Forgets the spikes of some events, or of all.", flags});
  group.add<latency_doctor>({"LATENCY DOCTOR", "", "Sums up the spikes, and says where to look.", flags});
  group.add<latency_graph>({"LATENCY GRAPH", "event", "Draws an event's spikes.", flags});
  group.add<latency_histogram>(
      {"LATENCY HISTOGRAM", "[command [command ...]]", "Gives the distribution of commands' times.", flags});

  group.add<monitor>({"MONITOR", "", "Sends this connection a line for each command that runs, until RESET.",
                      flags | Flags::unqueued});
}

}  // namespace millrace::diagnostics
