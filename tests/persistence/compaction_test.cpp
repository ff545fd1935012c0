#include <gmock/gmock.h>

#include "persistence/format.h"
#include "server/broker.h"
#include "tests/support/command_test.h"
#include "tests/support/memory_disk.h"

namespace millrace::test {
namespace {

using namespace persistence;

class CompactionTest : public CommandTest {
 protected:
  StorageStatus status() { return broker.broker().storage().status(); }

  size_t reserve_size() { return broker.broker().storage().reserve_size(); }
  size_t size_besides_reserve() { return disk.total_size() - reserve_size(); }

  void push(size_t bytes) {
    const Bytes element(1000, 'x');
    for (size_t pushed = 0; pushed < bytes; pushed += 8 * element.size()) {
      run({"RPUSH", "backlog", element, element, element, element, element, element, element, element});
    }
  }

  size_t bytes_of_pages_compacted() {
    const std::vector<uint64_t> before = extent_file.list(disk);
    broker.compact();
    size_t bytes = 0;
    for (const uint64_t number : extent_file.list(disk)) {
      if (before.empty() || number > before.back()) bytes += disk.contents(extent_file.name(number)).size();
    }
    return bytes;
  }

  MemoryDisk& disk = broker.disk();
};

TEST_F(CompactionTest, WritesOnlyWhatChangedEvenAfterARestart) {
  push(2 * mib);
  EXPECT_GT(bytes_of_pages_compacted(), 2 * mib);
  broker.restart();
  run("LPOP backlog\r\nRPUSH backlog new");
  EXPECT_LT(bytes_of_pages_compacted(), 20 * kib);
  EXPECT_EQ(status().log_size, 0);
}

TEST_F(CompactionTest, ChangesMadeWhileItRunsStayOutOfTheSnapshot) {
  run("RPUSH q a b c\r\nRPUSH gone x\r\nRPUSH old y");
  broker.broker().storage().request_compaction();
  broker.engine().finish_batch();
  ASSERT_TRUE(index_file.list(disk).empty());
  EXPECT_EQ(run("LPOP q\r\nRPUSH q d\r\nDEL gone\r\nRENAME old new"), "'a' | 3 | 1 | +OK");
  broker.advance(5ms);
  EXPECT_EQ(status().compactions, 1);
  broker.restart();
  EXPECT_EQ(broker.dump(), "0 new ['y']\n0 q ['b', 'c', 'd']\n");
}

TEST_F(CompactionTest, StartsByItselfAndKeepsTheFolderSmallUnderSteadyTraffic) {
  broker.settings.auto_aof_rewrite_min_size = 256 * kib;
  broker.restart();
  for (int i = 0; i < 600; ++i) {
    run("RPUSH q " + std::to_string(i) + (i % 100 == 0 ? "" : "\r\nRPOP q"));
    ASSERT_LT(size_besides_reserve(), 700 * kib);
    ASSERT_LT(reserve_size(), 640 * kib);
  }
  EXPECT_GE(status().compactions, 8);
  broker.restart();  // The segments have been used several times over, and hold stale batches.
  EXPECT_EQ(run("LRANGE q 0 -1"), "['0', '100', '200', '300', '400', '500']");
}

TEST_F(CompactionTest, GivesDiskBackWhenABacklogDrains) {
  push(6 * mib);
  broker.compact();
  broker.settings.auto_aof_rewrite_min_size = 256 * kib;
  broker.restart();
  run("LTRIM backlog -100 -1");
  for (int i = 0; i < 10; ++i) broker.advance(50ms);
  EXPECT_LT(size_besides_reserve(), mib);
  EXPECT_FALSE(status().compacting);
  for (int i = 0; i < 3; ++i) broker.advance(1s);
  EXPECT_LT(disk.total_size(), mib);
}

TEST_F(CompactionTest, ManySmallOnesLeaveFewFiles) {
  for (int i = 0; i < 20; ++i) {
    run("RPUSH q" + std::to_string(i) + " x");
    broker.compact();
  }
  for (int i = 0; i < 2; ++i) broker.advance(100ms);
  EXPECT_LE(extent_file.list(disk).size(), 4);
  EXPECT_EQ(index_file.list(disk).size(), 1);
}

TEST_F(CompactionTest, OneThatFailsLosesNothingAndLeavesNoFiles) {
  push(2 * mib);
  disk.before_change = [](View operation, const Bytes& name) {
    if (operation == "sync" && name.starts_with("extent-")) throw DiskError{"no space left"};
  };
  broker.compact();
  EXPECT_TRUE(status().last_compaction_failed);
  for (int i = 0; i < 2; ++i) broker.advance(100ms);
  EXPECT_TRUE(extent_file.list(disk).empty());
  EXPECT_EQ(run("RPUSH other x"), "1");

  disk.before_change = nullptr;
  broker.compact();
  EXPECT_FALSE(status().last_compaction_failed);
}

}  // namespace
}  // namespace millrace::test
