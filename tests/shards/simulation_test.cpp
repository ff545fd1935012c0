#include <gtest/gtest.h>

#include "tests/simulation/group_simulator.h"

namespace millrace::test {
namespace {

TEST(ShardSimulation, SlotsMoveThroughEveryKindOfFaultAndLoseNothing) {
  Tally tally;
#ifdef NDEBUG
  simulate_shards(1, 8, tally);
#else
  simulate_shards(1, 1, tally);  // Without optimisation, each takes several times as long.
#endif
  for (const char* kind : {"writes acknowledged", "jobs taken", "published messages heard", "error: MOVED",
                           "moves done", "moves rolled back"}) {
    EXPECT_GT(tally[kind], 0) << kind;
  }
}

}  // namespace
}  // namespace millrace::test
