#include <gmock/gmock.h>

#include "persistence/compactor.h"
#include "tests/support/command_test.h"
#include "tests/support/folder_tools.h"

namespace millrace::test {
namespace {

using namespace persistence;
using testing::AllOf;
using testing::HasSubstr;

class HistoryTest : public CommandTest {
 protected:
  HistoryTest() {
    broker.settings.history_seconds = 3600;
    broker.settings.history_size = 512 * kib;
    broker.settings.auto_aof_rewrite_min_size = 256 * kib;
    broker.restart();
  }

  StorageStatus status() { return broker.broker().storage().status(); }
  bool drop_history() { return broker.broker().storage().compactor().drop_history(); }
  void idle() {
    for (int i = 0; i < 10; ++i) broker.advance(50ms);
  }
  void push_backlog() {
    const Bytes element(20'000, 'x');
    for (int i = 0; i < 50; ++i) run({"RPUSH", "backlog", element, element, element, element});
    broker.compact();
  }

  /// The data that a restore gives, or its error.
  Bytes restored(const RestorePoint& point) {
    MemoryDisk copy;
    Bytes printed = FolderTools::restore(disk, copy, point);
    if (!printed.starts_with("error")) return FolderTools::dump_of(copy, broker.clock);
    EXPECT_TRUE(copy.list().empty());
    return printed;
  }
  Bytes restored_to(uint64_t position) { return restored({{position, never}}); }
  Bytes restored_before_flush() { return restored({.before_flush = true}); }

  MemoryDisk& disk = broker.disk();
};

TEST_F(HistoryTest, EveryPositionAndTimeIsRestorableAcrossCompactionsAndRestarts) {
  std::vector<std::pair<LogPoint, Bytes>> states;
  for (int i = 0; i < 8; ++i) {
    run("RPUSH q " + std::to_string(i) + (i % 3 == 2 ? "\r\nLPOP q" : ""));
    states.emplace_back(LogPoint{status().position, broker.clock.unix_millis()}, broker.dump());
    broker.advance(1s);
    if (i % 3 == 1) broker.compact();
    if (i == 5) broker.restart();
  }
  for (const auto& [point, data] : states) {
    EXPECT_EQ(restored_to(point.position), data);
    EXPECT_EQ(restored({{UINT64_MAX, point.time}}), data);
  }
  EXPECT_EQ(restored_to(0), "");
  EXPECT_THAT(restored_to(1000), AllOf(HasSubstr("does not reach position 1000"), HasSubstr("from position 0")));
}

TEST_F(HistoryTest, ItEndsWithItsTimeEvenOnAnIdleBroker) {
  run("RPUSH q a\r\n");
  run("RPUSH q b\r\n");
  broker.compact();
  broker.advance(3599s);
  EXPECT_EQ(restored_to(1), "0 q ['a']\n");
  broker.advance(1s);
  idle();
  EXPECT_EQ(status().history_size, 0);
  EXPECT_EQ(status().earliest_position, 2);
  EXPECT_THAT(restored_to(1), AllOf(HasSubstr("position 1 is no longer kept"), HasSubstr("from position 2")));
  EXPECT_THAT(restored({{UINT64_MAX, FakeClock::start - 1}}), HasSubstr("earlier than what is kept"));
}

TEST_F(HistoryTest, SegmentsAreStillRecycledUnderSteadyTraffic) {
  int new_files = 0;
  for (int i = 0; i < 900; ++i) {
    if (i == 400) {
      disk.before_change = [&](View change, const Bytes& name) {
        new_files += change == "rename" && name == "log.new" ? 1 : 0;
      };
    }
    run("RPUSH q x\r\nRPOP q");
    ASSERT_LE(status().history_size, 512 * kib);
  }
  disk.before_change = nullptr;
  EXPECT_EQ(new_files, 0);
  EXPECT_GT(status().history_size, 0);
}

TEST_F(HistoryTest, ADrainedBacklogIsNotKept) {
  push_backlog();
  run("LTRIM backlog -1 -1");
  for (int i = 0; i < 6; ++i) idle();  // The reserve takes two seconds to shrink.
  EXPECT_LT(disk.total_size(), 1200 * kib);
}

TEST_F(HistoryTest, AFlushedBacklogIsKeptForTheWholeTimeWhateverFollows) {
  push_backlog();
  const Bytes before = broker.dump();
  run("FLUSHALL");
  const uint64_t flush = status().position;
  broker.restart();
  idle();
  const uint64_t compactions = status().compactions;
  idle();
  EXPECT_EQ(status().compactions, compactions);  // Its dead extents do not call for more.
  for (int i = 0; i < 12; ++i) {
    run("SET test data\r\nFLUSHDB");
    broker.compact();
    broker.advance(290s);
  }
  EXPECT_LT(disk.total_size(), 6 * mib);
  EXPECT_TRUE(restored_to(flush - 1) == before);
  broker.advance(200s);
  idle();
  EXPECT_LT(disk.total_size(), 2 * mib);
}

TEST_F(HistoryTest, WritesInTheSameRoundAsAFlushAreNotGivenUpWithIt) {
  broker.connect().write("RPUSH q other\r\n");
  run("RPUSH q own\r\nFLUSHALL\r\nRPUSH q after");
  EXPECT_EQ(restored_to(status().position - 1), "0 q ['other', 'own']\n");
  EXPECT_EQ(restored_before_flush(), "0 q ['other', 'own']\n");

  broker.connect().write("RPUSH q other\r\n");
  run("MULTI\r\nRPUSH q inside\r\nFLUSHDB\r\nEXEC");
  EXPECT_EQ(restored_before_flush(), "0 q ['after', 'other', 'inside']\n");
}

TEST_F(HistoryTest, AShortDiskTakesOrdinaryHistoryFirstAndNeedsNoWrite) {
  EXPECT_THAT(restored_before_flush(), HasSubstr("no FLUSHALL or FLUSHDB"));
  run("RPUSH q a\r\nFLUSHALL");
  broker.compact();
  run("RPUSH q b");
  broker.compact();
  disk.before_change = [](View change, const Bytes& name) { EXPECT_EQ(change, "remove") << name; };
  const size_t size = disk.total_size();
  EXPECT_TRUE(drop_history());
  EXPECT_LT(disk.total_size(), size);
  EXPECT_EQ(restored_before_flush(), "0 q ['a']\n");
  EXPECT_TRUE(drop_history());
  EXPECT_FALSE(drop_history());
  disk.before_change = nullptr;
  broker.stop();
  broker.start();
  EXPECT_EQ(status().history_size, 0);
}

/// A folder whose broker goes on working between the reads of a tool.
class BusyFolder final : public Disk {
 public:
  BusyFolder(Disk& disk, std::function<void()> work) : disk_{disk}, work_{std::move(work)} {}

  std::unique_ptr<File> open(const Bytes& name, OpenMode mode) override { return work_(), disk_.open(name, mode); }
  std::vector<Bytes> list() override { return work_(), disk_.list(); }
  void rename(const Bytes& /*from*/, const Bytes& /*to*/) override { FAIL(); }
  void remove(const Bytes& /*name*/) override { FAIL(); }
  void sync_names() override {}
  size_t free_space() override { return 0; }
  Bytes path_of(const Bytes& name) const override { return disk_.path_of(name); }

 private:
  Disk& disk_;
  std::function<void()> work_;
};

TEST_F(HistoryTest, ABackupHoldsAllThatCameBeforeItWheneverCompactionsStrike) {
  broker.settings.history_size = 128 * kib;
  broker.restart();
  size_t pushed = 0;
  const auto churn = [&] {
    for (int i = 0; i < 4; ++i) {
      run("RPUSH q " + std::to_string(pushed++));
      broker.compact();
      broker.advance(100ms);
    }
    run("RPUSH q " + std::to_string(pushed++));
  };
  churn();
  for (int moment = 0; moment < 24; ++moment) {
    const size_t acknowledged = pushed;
    int step = 0;
    BusyFolder busy{disk, [&] { step++ == moment ? churn() : void(); }};
    MemoryDisk copy;
    back_up({broker.broker().registry(), broker.clock, 1, [](View /*line*/) {}}, busy, copy);
    copy.lose_power();
    EXPECT_THAT(FolderTools::dump_of(copy, broker.clock), HasSubstr("'" + std::to_string(acknowledged - 1) + "'"));
    EXPECT_THAT(FolderTools::check(copy), HasSubstr("is sound")) << moment;
  }
}

TEST_F(HistoryTest, ABackupBringsTheHistoryAndNeverOverwrites) {
  run("RPUSH q a\r\nFLUSHALL");
  broker.compact();
  MemoryDisk backup;
  FolderTools::backup(disk, backup);
  MemoryDisk copy;
  FolderTools::restore(backup, copy, {.before_flush = true});
  EXPECT_THAT(FolderTools::backup(disk, copy), HasSubstr("is not empty"));
  EXPECT_EQ(FolderTools::dump_of(copy, broker.clock), "0 q ['a']\n");
}

TEST_F(HistoryTest, TheLogIsPrintedWithNamesFieldsAndEscapes) {
  run({"RPUSH", "a\nb", "\x1b[2J\"\xff"});
  broker.advance(1ms);
  run("XADD s 5-1 f v\r\nRENAME s t\r\nHSET h f " + Bytes(200, 'x'));
  run("FLUSHALL");
  const Bytes first = R"(1 2027-01-15T08:00:00.000Z db0 list.Push "a\nb" end=RIGHT element="\x1b[2J\"\xff")"
                      "\n";
  const Bytes append = "2 2027-01-15T08:00:00.001Z db0 stream.Append \"s\" entry=5-1 pairs=(\"f\" \"v\")\n";
  const Bytes rename = "2 2027-01-15T08:00:00.001Z db0 RenameKey \"s\" destination=\"t\"\n";
  const Bytes flush = "3 2027-01-15T08:00:00.001Z db0 ClearDatabase  <== FLUSHALL or FLUSHDB\n";
  EXPECT_THAT(FolderTools::log(disk), AllOf(testing::StartsWith(first + append + rename), HasSubstr("...[200 bytes]")));
  EXPECT_EQ(FolderTools::log(disk, {.key = "t*"}), rename + flush);
  EXPECT_EQ(FolderTools::log(disk, {.only_flushes = true}), flush);
  EXPECT_EQ(FolderTools::log(disk, {.from = {3, 0}}), flush);
  EXPECT_EQ(FolderTools::log(disk, {.to = {UINT64_MAX, FakeClock::start}}), first);
}

}  // namespace
}  // namespace millrace::test
