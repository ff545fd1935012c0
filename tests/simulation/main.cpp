#include <absl/strings/numbers.h>
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/simulation/group_simulator.h"

int main(int argc, char** argv) {
  using namespace millrace::test;
  std::vector<std::string_view> arguments{argv + 1, argv + argc};
  const bool is_of_groups = !arguments.empty() && arguments.front() == "groups";
  const bool is_of_shards = !arguments.empty() && arguments.front() == "shards";
  if (is_of_groups || is_of_shards) arguments.erase(arguments.begin());
  size_t count = 0;
  uint64_t seed = 1;
  if (arguments.empty() || arguments.size() > 2 || !absl::SimpleAtoi(std::string{arguments[0]}, &count) ||
      (arguments.size() == 2 && !absl::SimpleAtoi(std::string{arguments[1]}, &seed))) {
    fmt::print(stderr,
               "Usage: millrace-simulate CRASHES [SEED]\n       millrace-simulate groups|shards COUNT [SEED]\n");
    return 2;
  }
  Tally tally;
  std::string failure;
  try {
    if (is_of_shards) {
      simulate_shards(seed, count, tally);
    } else if (is_of_groups) {
      simulate_groups(seed, count, tally);
    } else {
      simulate({count, seed}, tally);
    }
  } catch (const SimulationFailure& error) {
    failure = error.what();
  }
  if (failure.empty() && testing::Test::HasFailure()) failure = "a misuse of the disk, which is shown above";
  for (const auto& [kind, times] : tally) fmt::print("{:>10}  {}\n", times, kind);
  fmt::print("{}\n", failure.empty() ? "Every recovery kept its promises" : "FAILED at " + failure);
  return failure.empty() ? EXIT_SUCCESS : EXIT_FAILURE;
}
