#include <benchmark/benchmark.h>

#include <filesystem>

#include "persistence/log_writer.h"

namespace millrace::persistence {
namespace {

// Commits batches of the argument's number of 256-byte records to a new log, in the current folder because the
// temporary one may be in memory.
void log_commit(benchmark::State& state, Durability durability) {
  Bytes folder = "millrace-microbench-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    state.SkipWithError("cannot create a folder here");
    return;
  }
  {
    const auto disk = open_folder(folder);
    const SystemClock clock;
    const StorageOptions options{.durability = durability};
    LogWriter log{*disk, clock, options, {}, 1};
    const Bytes record(256, 'x');
    for ([[maybe_unused]] auto iteration : state) {
      for (int64_t i = 0; i < state.range(0); ++i) log.effects()(View{record});
      log.commit();
      log.maintain();
    }
    state.SetItemsProcessed(state.iterations() * state.range(0));
  }
  std::filesystem::remove_all(folder);
}
BENCHMARK_CAPTURE(log_commit, always, Durability::synced)->Arg(1)->Arg(32)->Arg(1600)->UseRealTime();
BENCHMARK_CAPTURE(log_commit, everysec, Durability::every_second)->Arg(1)->Arg(32)->Arg(1600)->UseRealTime();

}  // namespace
}  // namespace millrace::persistence
