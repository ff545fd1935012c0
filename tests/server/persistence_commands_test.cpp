#include <gmock/gmock.h>

#include "tests/support/command_test.h"
#include "tests/support/memory_disk.h"

namespace millrace::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

using PersistenceCommands = CommandTest;

TEST_F(PersistenceCommands, SaveIsOnDiskWhenItAnswersEvenWithNoLog) {
  broker.settings.appendonly = false;
  broker.restart();
  broker.advance(5s);
  EXPECT_EQ(run("LASTSAVE\r\nSET k v\r\nSAVE\r\nLASTSAVE"), "1800000000 | +OK | +OK | 1800000005");
  EXPECT_THAT(run("INFO persistence"), AllOf(HasSubstr("rdb_changes_since_last_save:0"), HasSubstr("rdb_saves:1")));
  broker.restart();
  EXPECT_EQ(run("GET k"), "'v'");
  EXPECT_THAT(run("MULTI\r\nSAVE\r\nEXEC"), HasSubstr("not allowed inside a transaction | -EXECABORT"));
}

TEST_F(PersistenceCommands, ASaveThatFailsSaysSo) {
  run("SET k v");
  broker.disk().before_change = [](View /*change*/, const Bytes& name) {
    if (name.starts_with("index-")) throw persistence::DiskError{"I/O error"};
  };
  EXPECT_THAT(run("SAVE\r\nINFO persistence"), AllOf(HasSubstr("-ERR"), HasSubstr("rdb_last_bgsave_status:err")));
  broker.disk().before_change = nullptr;
  EXPECT_THAT(run("SAVE\r\nINFO persistence"), HasSubstr("rdb_last_bgsave_status:ok"));
}

TEST_F(PersistenceCommands, BgsaveShowsInInfoUntilItEnds) {
  EXPECT_THAT(run("SET k v\r\nBGSAVE\r\nBGSAVE SCHEDULE\r\nBGSAVE NOW\r\nINFO persistence"),
              AllOf(HasSubstr("+Background saving started | -ERR Background save already in progress | -ERR syntax"),
                    HasSubstr("rdb_bgsave_in_progress:1")));
  for (int i = 0; i < 4; ++i) broker.advance(500ms);
  EXPECT_THAT(run("INFO persistence"), AllOf(HasSubstr("rdb_bgsave_in_progress:0"), HasSubstr("rdb_saves:1")));
}

TEST_F(PersistenceCommands, WaitaofMakesWritesSurviveALossOfPowerInEveryMode) {
  using enum server::AppendFsync;
  for (const auto mode : {always, everysec, no}) {
    broker.settings.appendfsync = mode;
    broker.restart();
    EXPECT_EQ(run("DEL q\r\nWAITAOF 1 0 0").substr(1), " | [1, 0]");
    EXPECT_EQ(run("RPUSH q a\r\nWAITAOF 0 0 0"), mode == always ? "1 | [1, 0]" : "1 | [0, 0]");
    EXPECT_EQ(run("RPUSH q b\r\nWAITAOF 1 0 0"), "2 | [1, 0]");
    broker.restart();
    EXPECT_EQ(run("LLEN q"), "2");
  }
  broker.settings.appendonly = false;
  broker.restart();
  EXPECT_THAT(run("WAITAOF 0 0 0\r\nWAITAOF 1 0 0"), HasSubstr("[0, 0] | -ERR WAITAOF cannot be used"));
}

TEST_F(PersistenceCommands, WaitingForReplicasEndsWithTheTimeout) {
  EXPECT_EQ(run("WAIT 0 0\r\nWAIT 0 -1\r\nWAIT 1 100\r\nWAITAOF 1 1 50"), "0 | -ERR timeout is negative");
  broker.advance(100ms);
  EXPECT_EQ(broker.client().receive(), "0");
  broker.advance(50ms);
  EXPECT_EQ(broker.client().receive(), "[1, 0]");
  EXPECT_EQ(run("MULTI\r\nWAIT 1 0\r\nEXEC"), "+OK | +QUEUED | [0]");
}

}  // namespace
}  // namespace millrace::test
