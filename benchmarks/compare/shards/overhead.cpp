#include <fmt/format.h>

#include <thread>

#include "benchmarks/compare/report.h"
#include "benchmarks/compare/shards/cluster.h"
#include "benchmarks/compare/shards/shards.h"

namespace millrace::bench {
namespace {

// As long as the random prefix of other runs, and all of it is hashed.
constexpr std::string_view tagged_prefix = "{bench:000000}";

Result load_one_shard(Cluster& cluster, const Workload& workload, Seconds duration) {
  Endpoint shard = cluster.owner_of(tagged_prefix).await_leader();
  shard.key_prefix = tagged_prefix;
  Run run(shard, duration);
  workload.play(run, workload.shape);
  cluster.expect_whole();
  return run.finish();
}

std::string label_for(std::size_t shards) { return shards == 0 ? "Lone group" : fmt::format("{} shards", shards); }

void add_cost_cells(Row& row, const Series& series, const Series& lone, std::optional<double> Result::* share) {
  const auto micros = [&](const Result& result) { return *(result.*share) / result.messages_per_second * 1e6; };
  std::vector<double> costs;
  std::vector<double> ratios;
  for (std::size_t round = 0; round < series.rounds.size(); ++round) {
    costs.push_back(micros(series.rounds[round]));
    ratios.push_back(costs.back() / micros(lone.rounds[round]));
  }
  const Spread ratio = Spread::of(ratios);
  row.push_back(fmt::format("{:.3f}", Spread::of(costs).median));
  row.push_back(&series == &lone ? "" : fmt::format("{:.2f}x ({:.2f} - {:.2f})", ratio.median, ratio.min, ratio.max));
}

void print_costs(const std::vector<Comparison>& comparisons) {
  std::vector<Row> rows{
      {"Workload", "Set-up", "Messages/s", "All nodes, us", "To lone group", "Leader, us", "To lone group"}};
  for (const auto& [workload, all_series] : comparisons) {
    for (const Series& series : all_series) {
      std::vector<double> rates;
      rates.reserve(series.rounds.size());
      for (const Result& round : series.rounds) rates.push_back(round.messages_per_second);
      Row& row = rows.emplace_back(
          Row{std::string(workload.name), series.server.label, fmt::format("{:.0f}", Spread::of(rates).median)});
      add_cost_cells(row, series, all_series.front(), &Result::server_cpu);
      add_cost_cells(row, series, all_series.front(), &Result::leader_cpu);
    }
  }
  print_markdown(rows, 2);
}

}  // namespace

void measure_shards(Options options, const std::vector<std::size_t>& sizes) {
  options.replicated = true;
  std::vector<std::size_t> setups{0};
  setups.insert(setups.end(), sizes.begin(), sizes.end());
  std::vector<Comparison> comparisons;
  for (const Workload& workload : choose_workloads(options)) {
    Comparison& comparison = comparisons.emplace_back(Comparison{workload});
    for (const std::size_t shards : setups) comparison.series.push_back({{label_for(shards)}});
  }

  for (int round = 0; round < options.rounds; ++round) {
    // All are up throughout, so that each runs among the same idle nodes.
    std::deque<Cluster> clusters;
    for (const std::size_t shards : setups) clusters.emplace_back(options, shards);
    for (auto& [workload, all_series] : comparisons) {
      for (std::size_t turn = 0; turn < setups.size(); ++turn) {
        const std::size_t index = (round + turn) % setups.size();
        Series& series = all_series[index];
        fmt::print(stderr, "{}, round {} of {}, {}: ", workload.name, round + 1, options.rounds, series.server.label);
        series.rounds.push_back(load_one_shard(clusters[index], workload, Seconds(options.seconds)));
        fmt::print(stderr, "{}\n", describe(workload.figure, series.rounds.back()));
      }
    }
  }
  fmt::print("\nProcessor time for each message. Medians of {} x {:g} s on {} cores, with appendfsync {}.\n",
             options.rounds, options.seconds, std::thread::hardware_concurrency(), options.appendfsync);
  print_costs(comparisons);
}

}  // namespace millrace::bench
