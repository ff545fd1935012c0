#include "benchmarks/compare/comparison.h"

#include <algorithm>
#include <cstdio>
#include <thread>

#include "benchmarks/compare/contenders.h"
#include "benchmarks/compare/failure.h"
#include "benchmarks/compare/report.h"

namespace millrace::bench {
namespace {

Comparison run_rounds(const Options& options, const Workload& workload, std::vector<Contender> contenders) {
  if (workload.millrace_only) std::erase_if(contenders, [](const auto& each) { return !each.identity.is_millrace; });
  if (contenders.empty()) fmt::print(stderr, "{}: skipped, since it needs Millrace\n", workload.name);
  Comparison comparison{workload};
  for (const auto& contender : contenders) comparison.series.push_back({contender.identity});

  for (int round = 0; round < options.rounds; ++round) {
    for (std::size_t turn = 0; turn < contenders.size(); ++turn) {
      // Each round starts with a different server, so that none always has the first or the last turn.
      const std::size_t index = (round + turn) % contenders.size();
      Series& series = comparison.series[index];
      fmt::print(stderr, "{}, round {} of {}, {}: ", workload.name, round + 1, options.rounds, series.server.label);
      with_server(options, contenders[index], [&](const Endpoint& server) {
        Run run(server, Seconds(options.seconds));
        workload.play(run, workload.shape);
        series.rounds.push_back(run.finish());
      });
      fmt::print(stderr, "{}\n", describe(workload.figure, series.rounds.back()));
    }
  }
  return comparison;
}

}  // namespace

std::vector<Workload> choose_workloads(const Options& options) {
  std::vector<std::string> names = options.only;
  if (names.empty() && options.replicated) names = {"list-50x32", "stream-50x32"};
  std::vector<Workload> chosen;
  for (const auto& workload : workloads) {
    if (!names.empty() && std::ranges::find(names, workload.name) == names.end()) continue;
    if (options.replicated && !workload.waits_for_replicas()) fail("{} does not run with --replicated", workload.name);
    chosen.push_back(workload);
  }
  return chosen;
}

void compare(const Options& options) {
  const auto chosen = choose_workloads(options);
  const auto contenders = find_contenders(options);
  std::vector<Comparison> comparisons;
  comparisons.reserve(chosen.size());
  for (const auto& workload : chosen) comparisons.push_back(run_rounds(options, workload, contenders));

  fmt::print("\nMedians of {} x {:g} s on {} cores, with {}. CPU is a share of one core.\n", options.rounds,
             options.seconds, std::thread::hardware_concurrency(),
             options.port != 0 ? "the running server's own settings" : "appendfsync " + options.appendfsync);
  if (options.replicated) {
    fmt::print("Three nodes each, whose CPU is summed. The peers' clients end each batch with WAITAOF 1 2 0.\n");
  }
  print_tables(comparisons);
  std::fflush(stdout);

  for (const auto& comparison : comparisons) {
    for (const auto& series : comparison.series) {
      if (series.early_messages() > 0) fail("{} messages arrived before they were due", series.early_messages());
    }
  }
}

}  // namespace millrace::bench
