#pragma once

#include <functional>
#include <map>
#include <stdexcept>

#include "broker/base/bytes.h"

// Runs a broker on a disk in memory, crashes it again and again, and checks each recovery. See docs/testing.md.
namespace millrace::test {

/// A promise was broken. The message has the seed.
struct SimulationFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct SimulationPlan {
  /// Each seed starts from an empty folder and takes this many, so that a failure is quick to repeat.
  static constexpr size_t crashes_per_seed = 100;

  size_t crashes = crashes_per_seed;
  uint64_t first_seed = 1;
  /// To test the simulator itself: see MemoryDisk::ignores_sync.
  std::function<bool(const Bytes& name)> ignores_sync;
};

/// How often each kind of thing happened.
using Tally = std::map<Bytes, size_t>;

/// Adds to `tally` as it goes. Throws SimulationFailure.
void simulate(const SimulationPlan& plan, Tally& tally);

}  // namespace millrace::test
