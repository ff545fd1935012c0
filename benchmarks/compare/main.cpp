#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <cstdlib>

#include "benchmarks/compare/backlog/backlog.h"
#include "benchmarks/compare/comparison.h"
#include "benchmarks/compare/failure.h"
#include "benchmarks/compare/shards/shards.h"
#include "benchmarks/compare/workloads.h"

namespace millrace::bench {
namespace {

void declare(CLI::App& app, Options& options) {
  std::vector<std::string> names;
  names.reserve(workloads.size());
  for (const auto& workload : workloads) names.emplace_back(workload.name);

  app.add_option("--millrace", options.millrace, "The Millrace program")->check(CLI::ExistingFile);
  auto* peer =
      app.add_option("--peer", options.peers, "A peer's program (default: redis-server and valkey-server on PATH)")
          ->check(CLI::ExistingFile);
  auto* appendfsync = app.add_option("--appendfsync", options.appendfsync, "When every server syncs its log")
                          ->check(CLI::IsMember({"always", "everysec", "no"}))
                          ->capture_default_str();
  app.add_option("--dir", options.dir, "Where data folders are made (default: beside this program)")
      ->check(CLI::ExistingDirectory);
  auto* replicated = app.add_flag("--replicated", options.replicated,
                                  "Compare a group of three with peers that have two replicas (needs etcd on PATH)")
                         ->excludes(appendfsync);
  app.add_option("--port", options.port, "Start no server, and measure the one on this loopback port")
      ->check(CLI::Range(1, 65535))
      ->excludes(peer, appendfsync, replicated);
  app.add_option("--rounds", options.rounds, "Runs of each workload on each server")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
  app.add_option("--seconds", options.seconds, "The length of a run")
      ->check(CLI::Range(0.1, 86400.0))
      ->capture_default_str();
  app.add_option("--only", options.only, "The workloads to run, separated by commas")
      ->delimiter(',')
      ->check(CLI::IsMember(names));
}

CLI::App* declare_backlog(CLI::App& app, const std::string& name, const std::string& description,
                          BacklogOptions& backlog) {
  CLI::App* command = app.add_subcommand(name, description)->fallthrough()->excludes(app.get_option("--replicated"));
  command->add_option("--gigabytes", backlog.gigabytes, "The size of the backlog")
      ->check(CLI::Range(0.01, 1000.0))
      ->capture_default_str();
  command->add_option("--size", backlog.message_size, "The bytes in each message")
      ->check(CLI::Range(32, 1 << 20))
      ->capture_default_str();
  return command;
}

void declare_memory_limits(CLI::App& command, BacklogOptions& backlog) {
  command.add_option("--maxmemory", backlog.memory_limits, "The limits to run with; 0 is none")
      ->delimiter(',')
      ->capture_default_str();
}

// A thousand subscribers and a few files pass the usual soft limit of 1,024. The servers inherit the raised one.
void allow_many_connections() {
  rlimit limit{};
  checked(getrlimit(RLIMIT_NOFILE, &limit), "getrlimit");
  limit.rlim_cur = limit.rlim_max;
  checked(setrlimit(RLIMIT_NOFILE, &limit), "setrlimit");
}

}  // namespace
}  // namespace millrace::bench

int main(int argc, char** argv) try {
  using namespace millrace::bench;
  // The default is not the system's temporary folder: that is often in memory, where a sync costs nothing.
  Options options{.dir = std::filesystem::read_symlink("/proc/self/exe").parent_path()};
  CLI::App app("Compares Millrace with Redis and Valkey, end to end and at equal durability.");
  declare(app, options);
  BacklogOptions spilled{.gigabytes = 2.5};
  CLI::App* spill = declare_backlog(app, "spill", "Fills, kills and drains a backlog larger than memory", spilled);
  declare_memory_limits(*spill, spilled);
  BacklogOptions compacted{.gigabytes = 2};
  const CLI::App* compaction = declare_backlog(app, "compaction", "Compacts a backlog under load", compacted);
  BacklogOptions moved{.gigabytes = 1, .memory_limits = {"0"}};
  CLI::App* move = declare_backlog(app, "move", "Moves a slot with a backlog to another shard, under load", moved);
  declare_memory_limits(*move, moved);
  std::vector<std::size_t> sizes{3, 8};
  CLI::App* shards = app.add_subcommand("shards", "Compares a shard's CPU per message with a lone group's");
  shards->fallthrough()
      ->add_option("--shards", sizes, "The sizes of the clusters")
      ->delimiter(',')
      ->check(CLI::Range(1, 16))
      ->capture_default_str();
  CLI11_PARSE(app, argc, argv);

  allow_many_connections();
  unwind_on_signals();
  if (spill->parsed()) {
    measure_spill(options, spilled);
  } else if (compaction->parsed()) {
    measure_compaction(options, compacted);
  } else if (move->parsed()) {
    measure_move(options, moved);
  } else if (shards->parsed()) {
    measure_shards(options, sizes);
  } else {
    compare(options);
  }
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fprintf(stderr, "millrace-bench: %s\n", error.what());
  return EXIT_FAILURE;
}
