#include <absl/strings/numbers.h>
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/simulation/simulator.h"

int main(int argc, char** argv) {
  using namespace millrace::test;
  SimulationPlan plan;
  if (argc < 2 || argc > 3 || !absl::SimpleAtoi(argv[1], &plan.crashes) ||
      (argc == 3 && !absl::SimpleAtoi(argv[2], &plan.first_seed))) {
    fmt::print(stderr, "Usage: millrace-simulate CRASHES [SEED]\n");
    return 2;
  }
  Tally tally;
  std::string failure;
  try {
    simulate(plan, tally);
  } catch (const SimulationFailure& error) {
    failure = error.what();
  }
  if (failure.empty() && testing::Test::HasFailure()) failure = "a misuse of the disk, which is shown above";
  for (const auto& [kind, count] : tally) fmt::print("{:>10}  {}\n", count, kind);
  fmt::print("{}\n", failure.empty() ? "Every recovery kept its promises" : "FAILED at " + failure);
  return failure.empty() ? EXIT_SUCCESS : EXIT_FAILURE;
}
