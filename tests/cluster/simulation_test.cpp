#include <gtest/gtest.h>

#include "tests/simulation/group_simulator.h"

namespace millrace::test {
namespace {

TEST(GroupSimulation, WhatClientsWereToldSurvivesEveryKindOfFault) {
  Tally tally;
#ifdef NDEBUG
  simulate_groups(1, 40, tally);
#else
  simulate_groups(1, 6, tally);  // Without optimisation, each takes several times as long.
#endif
  for (const char* kind : {"writes acknowledged", "writes left in doubt", "reads", "jobs taken",
                           "published messages heard", "error: NOREPLICAS", "folders damaged"}) {
    EXPECT_GT(tally[kind], 0) << kind;
  }
}

TEST(GroupSimulation, ASeedReplaysExactly) {
  Tally first;
  Tally second;
  simulate_groups(9, 1, first);
  simulate_groups(9, 1, second);
  EXPECT_EQ(first, second);
}

}  // namespace
}  // namespace millrace::test
