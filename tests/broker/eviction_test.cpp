#include <fmt/format.h>
#include <gmock/gmock.h>

#include "broker/engine/engine.h"
#include "broker/store/page_pool.h"
#include "tests/support/command_test.h"

namespace millrace::test {
namespace {

class EvictionTest : public CommandTest {
 protected:
  static constexpr size_t limit = mib;
  static constexpr int keys_that_fit = 150;

  void choose(View policy) { ASSERT_EQ(run({"CONFIG", "SET", "maxmemory", "1mb", "maxmemory-policy", policy}), "+OK"); }

  void cache(View prefix, int count, View options = {}) {
    for (int n = 0; n < count; ++n) ASSERT_EQ(run(fmt::format("SET {}{} {} {}", prefix, n, value, options)), "+OK");
  }
  size_t left_of(View prefix) { return broker.client().ask({"KEYS", Bytes{prefix} + "*"}).elements.size(); }
  void read(View prefix, int count) {
    for (int n = 0; n < count; ++n) run(fmt::format("STRLEN {}{}", prefix, n));
  }
  uint64_t evicted() { return broker.engine().keyspace().stats().evicted_keys; }

  const Bytes value = Bytes(4000, 'v');
  PagePool& pages = PagePool::of_thread();
};

TEST_F(EvictionTest, NothingGoesByDefault) {
  run("CONFIG SET maxmemory 1mb");
  cache("k", 500, "EX 1000");
  EXPECT_EQ(run("DBSIZE"), "500");
  EXPECT_GT(pages.spilled_bytes(), 0);
}

TEST_F(EvictionTest, EveryPolicyKeepsACacheInMemory) {
  for (const View policy : {"allkeys-lru", "allkeys-lfu", "allkeys-random", "volatile-lru", "volatile-lfu",
                            "volatile-random", "volatile-ttl"}) {
    run("FLUSHALL\r\nCONFIG RESETSTAT");
    choose(policy);
    cache("k", 400, "EX 1000");
    EXPECT_EQ(pages.spilled_bytes(), 0) << policy;
    EXPECT_GE(left_of("k"), keys_that_fit) << policy;
    EXPECT_LT(left_of("k") * value.size(), limit) << policy;
    EXPECT_EQ(left_of("k") + evicted(), 400) << policy;
  }
}

TEST_F(EvictionTest, LruKeepsWhatWasUsedLast) {
  choose("allkeys-lru");
  cache("hot", 30);
  cache("cold", 120);
  broker.advance(10s);
  read("hot", 30);
  cache("new", 100);
  EXPECT_EQ(left_of("hot"), 30);
  EXPECT_LT(left_of("cold"), 70);
}

TEST_F(EvictionTest, LfuKeepsWhatIsUsedOften) {
  choose("allkeys-lfu");
  cache("hot", 30);
  read("hot", 30);
  broker.advance(10s);
  cache("scan", 400);
  EXPECT_EQ(left_of("hot"), 30);
}

TEST_F(EvictionTest, TtlTakesWhatExpiresFirstAndNothingThatStays) {
  choose("volatile-ttl");
  cache("stays", 20);
  cache("persisted", 1, "EX 1");
  run("PERSIST persisted0");
  cache("late", 20, "EX 5000");
  cache("soon", 400, "EX 100");
  EXPECT_EQ(left_of("stays") + left_of("persisted") + left_of("late"), 41);
}

TEST_F(EvictionTest, QueuesAndKeysWithLimitsAreNeverTaken) {
  run("RPUSH l a\r\nXADD x 1-1 f v\r\nZADD z 1 m\r\nQLIMIT limited MAXLEN 5\r\nSET limited v");
  run("SET s v\r\nHSET h f v\r\nSADD set m");
  for (const View key : {"l", "x", "z", "limited"}) run({"EXPIRE", key, "1000"});
  choose("allkeys-random");
  broker.other_memory = limit;
  broker.settle();
  EXPECT_EQ(run("EXISTS l x z limited\r\nDBSIZE"), "4 | 4");
  EXPECT_THAT(run("RPUSH l b"), testing::StartsWith("-OOM"));
  broker.other_memory = 0;
}

TEST_F(EvictionTest, ABacklogSpillsAndLeavesTheCacheAShare) {
  choose("allkeys-lru");
  for (int n = 0; n < 800; ++n) run({"RPUSH", "q", value});
  cache("k", 300);
  EXPECT_EQ(run("LLEN q"), "800");
  EXPECT_THAT(left_of("k") * value.size(), testing::AllOf(testing::Gt(limit / 5), testing::Lt(limit / 3)));
}

TEST_F(EvictionTest, FindsKeysThatWereThereBeforeInAnyDatabase) {
  cache("k", 300);
  choose("volatile-lru");
  EXPECT_EQ(evicted(), 0);
  run("SWAPDB 0 5\r\nSELECT 5");
  choose("allkeys-lru");
  run("SWAPDB 5 6\r\nSELECT 6");
  broker.other_memory = limit;
  broker.settle();
  EXPECT_EQ(run("DBSIZE"), "0");
  broker.other_memory = 0;
}

TEST_F(EvictionTest, ASliceIsBounded) {
  cache("k", 600);
  broker.client().write("CONFIG SET maxmemory 100kb maxmemory-policy allkeys-lru\r\n");
  broker.engine().finish_batch();
  EXPECT_THAT(evicted(), testing::AllOf(testing::Gt(0), testing::Le(128)));
  broker.settle();
  EXPECT_GT(evicted(), 500);
}

TEST_F(EvictionTest, AnEvictionIsAnnounced) {
  run("SET k v\r\nCONFIG SET notify-keyspace-events Ee");
  TestClient& listener = broker.connect();
  listener.run("SUBSCRIBE __keyevent@0__:evicted");
  run("CONFIG SET maxmemory-policy allkeys-lru maxmemory 1mb");
  broker.other_memory = limit;
  broker.settle();
  EXPECT_EQ(listener.receive(), "['message', '__keyevent@0__:evicted', 'k']");
  broker.other_memory = 0;
}

TEST_F(EvictionTest, FrequencyGrowsSlowlyAndDecaysByTheMinute) {
  choose("volatile-lfu");
  run("SET k0 v");
  EXPECT_EQ(run("OBJECT FREQ k0\r\nEXISTS k0\r\nOBJECT FREQ k0"), "5 | 1 | 5");
  EXPECT_EQ(run("GET k0\r\nOBJECT FREQ k0"), "'v' | 6");
  for (int i = 0; i < 1000; ++i) run("GET k0");
  const int frequency = std::stoi(run("OBJECT FREQ k0"));
  EXPECT_THAT(frequency, testing::AllOf(testing::Gt(12), testing::Lt(28)));
  broker.advance(3min);
  EXPECT_EQ(std::stoi(run("OBJECT FREQ k0")), frequency - 3);
  EXPECT_THAT(run("OBJECT IDLETIME k0"), testing::StartsWith("-ERR An LFU maxmemory policy is selected"));
  run({"RESTORE", "copy", "0", broker.client().ask({"DUMP", "k0"}).text, "FREQ", "100"});
  EXPECT_EQ(run("OBJECT FREQ copy"), "100");
}

}  // namespace
}  // namespace millrace::test
