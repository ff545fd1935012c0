#include <gmock/gmock.h>

#include "server/broker.h"
#include "tests/support/command_test.h"
#include "tests/support/memory_disk.h"

namespace millrace::test {
namespace {

using server::AppendFsync;

constexpr View disk_full = "-ERR the disk is full: no new data is accepted until there is space";

class FullDiskTest : public CommandTest, public testing::WithParamInterface<AppendFsync> {
 protected:
  static constexpr size_t capacity = 4 * mib;

  FullDiskTest() {
    broker.settings.appendfsync = GetParam();
    disk.capacity = capacity;
    broker.restart();
  }

  static Bytes job(size_t number) { return std::to_string(number) + Bytes(2000, '.'); }

  /// Lets background work go on, as it would between a client's requests.
  Bytes step(std::initializer_list<View> words) {
    Bytes reply = run(words);
    for (int waits = 0; reply.empty() && waits < 100; ++waits) {
      broker.advance(20ms);
      reply = broker.client().receive();
    }
    return reply;
  }
  void idle() {
    for (int i = 0; i < 30; ++i) broker.advance(100ms);
  }
  void push(size_t most) {
    for (; most > 0; --most, ++pushed) {
      const Bytes reply = step({"RPUSH", "q", job(pushed)});
      if (reply == disk_full) return;
      ASSERT_EQ(reply, std::to_string(pushed + 1 - popped));
    }
  }
  void fill() {
    for (size_t before = SIZE_MAX; std::exchange(before, pushed) != pushed && !HasFailure(); idle()) push(SIZE_MAX);
  }
  void drain() {
    for (; popped < pushed; ++popped) {
      ASSERT_TRUE(step({"LMOVE", "q", "working", "LEFT", "RIGHT"}) == "'" + job(popped) + "'") << popped;
      ASSERT_EQ(step({"LREM", "working", "1", job(popped)}), "1");
    }
  }
  void let_another_process_fill_it() { disk.capacity = std::min(disk.capacity, disk.total_size()); }
  bool is_short() { return broker.client().ask({"INFO", "persistence"}).text.find("disk_short:1") != Bytes::npos; }

  void TearDown() override {
    disk.capacity = gib;
    broker.restart_cleanly();
    broker.settings.appendfsync = AppendFsync::always;
    broker.restart();
    CommandTest::TearDown();
  }

  MemoryDisk& disk = broker.disk();
  size_t pushed = 0;
  size_t popped = 0;
};

TEST_P(FullDiskTest, ProducersFillMostOfItAndDrainingLetsThemBackIn) {
  fill();
  EXPECT_GT(pushed * job(0).size(), capacity * 2 / 3);
  EXPECT_TRUE(is_short());
  drain();
  idle();
  EXPECT_FALSE(is_short());
  EXPECT_EQ(run("RPUSH q again"), "1");
}

TEST_P(FullDiskTest, ALongPipelineOfMovesFitsInTheReserve) {
  fill();
  ASSERT_TRUE(is_short());
  for (size_t i = 0; i < pushed; ++i) broker.client().write("LMOVE q working LEFT RIGHT\r\n");
  for (int i = 0; i < 10; ++i) idle();
  EXPECT_EQ(std::ranges::count(broker.client().receive(), '|') + 1, pushed);
  EXPECT_EQ(run("LLEN working"), std::to_string(pushed));
}

TEST_P(FullDiskTest, SpillingLeavesTheReserveAlone) {
  run("CONFIG SET maxmemory 512kb");
  fill();
  drain();
  idle();
  EXPECT_EQ(run("RPUSH q again"), "1");
}

TEST_P(FullDiskTest, AnotherProcessMayFillItAtAnyMoment) {
  for (const size_t backlog : {0, 37, 160, 410}) {
    push(backlog);
    let_another_process_fill_it();
    fill();
    EXPECT_TRUE(is_short());
    drain();
    idle();
    EXPECT_FALSE(is_short()) << backlog;
    disk.capacity = capacity;
  }
}

TEST_P(FullDiskTest, ItStartsAndDrainsOnAFullDisk) {
  fill();
  for (int starts = 0; starts < 3; ++starts) {
    broker.stop();
    let_another_process_fill_it();
    broker.start();
  }
  EXPECT_EQ(run({"RPUSH", "q", Bytes(mib, 'x')}), disk_full);
  drain();
  idle();
  EXPECT_EQ(run("RPUSH q again"), "1");
}

TEST_P(FullDiskTest, ARequestThatCannotFitIsRefusedAlone) {
  EXPECT_EQ(run({"RPUSH", "q", Bytes(capacity, 'x')}), disk_full);
  EXPECT_FALSE(is_short());
  EXPECT_EQ(run({"RPUSH", "q", Bytes(capacity / 4, 'x')}), "1");
}

TEST_P(FullDiskTest, AScriptThatOverrunsWaitsForSpaceAndSoDoOtherWrites) {
  run("RPUSH jobs a");
  TestClient& worker = broker.connect();
  const View script = "for i = 1, 50 do redis.call('RPUSH', 'q', string.rep('x', 100000)) end return 'done'";
  EXPECT_EQ(run({"EVAL", script, "0"}), "");
  EXPECT_EQ(worker.run("LPOP jobs"), "");
  idle();
  EXPECT_EQ(broker.client().receive() + worker.receive(), "");
  disk.capacity = gib;
  idle();
  EXPECT_EQ(broker.client().receive(), "'done'");
  EXPECT_EQ(worker.receive(), "'a'");
}

TEST_P(FullDiskTest, ABatchThatNeverFoundSpaceLeavesNoTrace) {
  run("RPUSH jobs a");
  EXPECT_EQ(run({"EVAL", "redis.call('DEL', 'jobs') redis.call('SET', 'k', string.rep('x', 5000000))", "0"}), "");
  broker.restart_cleanly();
  EXPECT_EQ(run("KEYS *\r\nRPUSH jobs b"), "['jobs'] | 2");
}

TEST_P(FullDiskTest, AWriteThatIsRefusedDespiteItsBlocksIsTriedAgain) {
  disk.before_change = [](View operation, const Bytes& name) {
    if (operation == "write" && name.starts_with("log")) throw persistence::DiskFull{"no space left"};
  };
  EXPECT_EQ(run("RPUSH q a"), "");
  idle();
  EXPECT_EQ(broker.client().receive(), "");
  disk.before_change = nullptr;
  idle();
  EXPECT_EQ(broker.client().receive(), "1");
}

TEST_P(FullDiskTest, ALackOfDescriptorsIsNotTakenForALackOfSpace) {
  push(10);
  idle();
  const size_t reserve = broker.broker().storage().reserve_size();
  disk.before_access = [](View operation, const auto&...) {
    if (operation == "open") throw persistence::OutOfDescriptors{"too many open files"};
  };
  run("BGREWRITEAOF");
  for (int i = 0; i < 5; ++i, broker.advance(1ms)) EXPECT_GE(broker.broker().storage().reserve_size(), reserve);
  EXPECT_TRUE(broker.broker().storage().status().last_compaction_failed);
  EXPECT_EQ(run("RPUSH q more"), "11");
  disk.before_access = [](const auto&...) {};
}

INSTANTIATE_TEST_SUITE_P(Modes, FullDiskTest,
                         testing::Values(AppendFsync::always, AppendFsync::everysec, AppendFsync::no));

}  // namespace
}  // namespace millrace::test
