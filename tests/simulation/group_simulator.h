#pragma once

#include "tests/simulation/simulator.h"

// Runs groups through faults of its machines, the network and etcd, and checks what clients were told. See
// docs/testing.md.
namespace millrace::test {

/// Each seed is a new group. Adds to `tally` as it goes. Throws SimulationFailure.
void simulate_groups(uint64_t first_seed, size_t seeds, Tally& tally);
/// The same for a cluster of several groups, between which slots keep moving.
void simulate_shards(uint64_t first_seed, size_t seeds, Tally& tally);

}  // namespace millrace::test
