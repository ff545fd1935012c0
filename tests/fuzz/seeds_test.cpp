#include <absl/strings/escaping.h>
#include <gtest/gtest.h>

#include "tests/fuzz/fuzz.h"

namespace millrace::fuzz {
namespace {

void replay_seeds(const Target& target) {
  const std::vector<Bytes> seeds = target.seeds();
  ASSERT_FALSE(seeds.empty());
  for (const Bytes& seed : seeds) EXPECT_NO_THROW(target.check(seed)) << absl::BytesToHexString(seed);
}

TEST(FuzzSeeds, Resp) { replay_seeds(resp_target); }
TEST(FuzzSeeds, Cron) { replay_seeds(cron_target); }
TEST(FuzzSeeds, Glob) { replay_seeds(glob_target); }
TEST(FuzzSeeds, Rdb) { replay_seeds(rdb_target); }
TEST(FuzzSeeds, Log) { replay_seeds(log_target); }
TEST(FuzzSeeds, Snapshot) { replay_seeds(snapshot_target); }

}  // namespace
}  // namespace millrace::fuzz
