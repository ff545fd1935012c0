#include <gmock/gmock.h>

#include "tests/simulation/simulator.h"

namespace millrace::test {
namespace {

TEST(Simulation, WhatWasPromisedSurvivesEveryKindOfFault) {
  Tally tally;
  simulate({.crashes = 500}, tally);
  for (const char* kind :
       {"crashes in recovery", "crash before write of log", "crash before sync of extent", "failures of write",
        "failures of sync", "full disks", "torn tails set aside", "flipped bit: refused at the start", "compactions",
        "rewritings of extents", "recoveries with history", "pages read back in checks"}) {
    EXPECT_GT(tally[kind], 0) << kind;
  }
}

// The parameter starts the names of the files whose syncs do nothing. The folder's own name is empty.
class MissingSync : public testing::TestWithParam<Bytes> {};

TEST_P(MissingSync, FailsTheSimulation) {
  const auto ignores_sync = [](const Bytes& name) {
    return GetParam().empty() ? name.empty() : name.starts_with(GetParam());
  };
  Tally tally;
  EXPECT_THROW(simulate({.ignores_sync = ignores_sync}, tally), SimulationFailure);
}

INSTANTIATE_TEST_SUITE_P(Files, MissingSync, testing::Values("log-", "log.new", "extent-", "index-", "manifest", ""));

}  // namespace
}  // namespace millrace::test
