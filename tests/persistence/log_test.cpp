#include <gmock/gmock.h>

#include "persistence/log_format.h"
#include "server/broker.h"
#include "tests/support/command_test.h"
#include "tests/support/memory_disk.h"

namespace millrace::test {
namespace {

using namespace persistence;
using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::StartsWith;

class LogTest : public testing::Test {
 protected:
  struct Place {
    Bytes file;
    size_t offset;
  };

  Bytes run(View request) { return broker.client().run(request); }

  Place find(View text) {
    for (const Bytes& file : disk.list()) {
      if (const size_t offset = disk.contents(file).find(text); offset != Bytes::npos) return {file, offset};
    }
    throw std::runtime_error{"not on disk"};
  }
  /// Where the batch that holds `text` starts, if it is a small and synced one.
  Place batch_with(View text) {
    const auto [file, offset] = find(text);
    return {file, offset / block_size * block_size};
  }
  void flip(const Place& place, size_t further = 0) {
    disk.tamper(place.file, [&](Bytes& contents) { contents[place.offset + further] ^= 1; });
  }

  Bytes refusal() {
    broker.stop();
    try {
      broker.start();
      return "started";
    } catch (const DamagedFolder& error) {
      return error.what();
    }
  }
  static auto names(const Place& place) {
    return AllOf(HasSubstr(place.file), HasSubstr("offset " + std::to_string(place.offset) + ":"));
  }

  void push_three() {
    for (const View element : {"first", "second", "third"}) run("RPUSH q " + Bytes{element});
  }

  TestBroker broker;
  MemoryDisk& disk = broker.disk();
};

TEST_F(LogTest, NoReplyLeavesBeforeItsSync) {
  TestClient& worker = broker.connect();
  TestClient& subscriber = broker.connect();
  TestClient& reader = broker.connect();
  TestClient& producer = broker.client();
  worker.run("BLPOP q 0");
  subscriber.run("SUBSCRIBE news");
  producer.write("RPUSH q one two\r\nPUBLISH news pushed\r\n");
  reader.write("LLEN q\r\n");

  std::vector<Bytes> seen_at_sync;
  disk.before_change = [&](View operation, const Bytes& /*name*/) {
    if (operation != "sync") return;
    seen_at_sync.push_back(producer.receive() + worker.receive() + reader.receive() + subscriber.receive());
  };
  broker.settle();
  EXPECT_THAT(seen_at_sync, testing::ElementsAre(""));  // And one sync serves them all.
  EXPECT_EQ(producer.receive(), "2 | 1");
  EXPECT_EQ(worker.receive(), "['q', 'one']");
  EXPECT_EQ(reader.receive(), "1");
  EXPECT_EQ(subscriber.receive(), "['message', 'news', 'pushed']");
}

TEST_F(LogTest, AFailedSyncStopsTheBrokerWithNoReply) {
  disk.before_change = [](View operation, const Bytes& /*name*/) {
    if (operation == "sync") throw DiskError{"I/O error"};
  };
  EXPECT_THROW(run("RPUSH q a"), DiskError);
  EXPECT_EQ(broker.client().receive(), "");
}

TEST_F(LogTest, ReadsAndRefusedWritesTouchNoFile) {
  run("RPUSH q a");
  disk.before_change = [](View operation, const Bytes& name) { ADD_FAILURE() << operation << " " << name; };
  EXPECT_EQ(run("LLEN q\r\nLPOP none\r\nLSET q 5 x"), "1 | nil | -ERR index out of range");
}

TEST_F(LogTest, ATornLastBatchIsSetAside) {
  push_three();
  flip(find("third"));
  broker.restart();
  EXPECT_EQ(run("LRANGE q 0 -1"), "['first', 'second']");
  EXPECT_THAT(find("uhird").file, StartsWith("torn-"));
  run("RPUSH q fourth");
  broker.restart();
  EXPECT_EQ(run("LRANGE q 0 -1"), "['first', 'second', 'fourth']");
}

TEST_F(LogTest, DamageAnywhereInTheLastHeaderIsNoticed) {
  for (size_t byte = 0; byte < sizeof(BatchHeader); ++byte) {
    const Bytes element = "element-" + std::to_string(byte) + ".";
    run("RPUSH q " + element);
    flip(batch_with(element), byte);
    broker.restart();
    EXPECT_THAT(find(element).file, StartsWith("torn-")) << byte;
  }
}

TEST_F(LogTest, ACleanEndSetsNothingAside) {
  push_three();
  broker.restart();
  EXPECT_THAT(disk.list(), Not(Contains(StartsWith("torn-"))));
}

TEST_F(LogTest, DamagedEffectsBeforeTheEndAreRefusedAndNothingIsChanged) {
  push_three();
  const Place batch = batch_with("second");
  flip(find("second"));
  disk.before_change = [](View operation, const Bytes& name) { ADD_FAILURE() << operation << " " << name; };
  EXPECT_THAT(refusal(), names(batch));
}

TEST_F(LogTest, AZeroedBlockBeforeTheEndIsRefused) {
  push_three();
  const Place batch = batch_with("second");
  disk.tamper(batch.file, [&](Bytes& contents) { contents.replace(batch.offset, block_size, block_size, '\0'); });
  EXPECT_THAT(refusal(), names(batch));
}

TEST_F(LogTest, AnIdleLogIsSealedSoThatItsLastBatchCannotPassForATear) {
  push_three();
  broker.advance(100ms);
  const Place batch = batch_with("third");
  flip(find("third"));
  EXPECT_THAT(refusal(), names(batch));
}

TEST_F(LogTest, ShutdownSealsInEveryMode) {
  using enum server::AppendFsync;
  for (const auto mode : {always, everysec, no}) {
    broker.settings.appendfsync = mode;
    broker.restart();
    const Bytes element = "element-" + std::to_string(static_cast<int>(mode));
    run("RPUSH q " + element);
    broker.restart_cleanly();
    const Place place = find(element);
    flip(place);
    EXPECT_THAT(refusal(), HasSubstr(place.file));
    flip(place);
    EXPECT_EQ(refusal(), "started");
  }
  EXPECT_EQ(run("LLEN q"), "3");
}

TEST_F(LogTest, ASegmentCutShortOrMissingIsRefused) {
  for (int i = 0; i < 60; ++i) run("RPUSH q element-" + std::to_string(i) + ".");
  const Place batch = batch_with("element-20.");
  disk.tamper(batch.file, [&](Bytes& contents) { contents.resize(batch.offset); });
  EXPECT_THAT(refusal(), names(batch));
  disk.remove(batch.file);
  EXPECT_THAT(refusal(), HasSubstr(batch.file + " is missing"));
}

TEST_F(LogTest, AFolderWithoutItsLastSegmentsIsRefused) {
  for (int i = 0; i < 60; ++i) run("RPUSH q element-" + std::to_string(i) + ".");
  const Bytes last = find("element-59.").file;
  for (const uint64_t number : segment_file.list(disk)) {
    if (segment_file.name(number) >= last) disk.remove(segment_file.name(number));
  }
  EXPECT_THAT(refusal(), HasSubstr(last + " is missing"));
}

TEST_F(LogTest, ANearlyFullDiskIsNotSpentOnZeros) {
  broker.stop();
  for (const Bytes& file : disk.list()) disk.remove(file);
  disk.capacity = 4 * TestBroker::segment_size;
  broker.start();
  push_three();
  size_t written = 0;
  for (const uint64_t number : segment_file.list(disk)) written += disk.contents(segment_file.name(number)).size();
  EXPECT_EQ(written / block_size, 5);  // Two headers and three batches.
}

TEST_F(LogTest, ALongKeyIsLoggedOnceForAllItsElements) {
  const Bytes key(10'000, 'k');
  Bytes request = "RPUSH " + key;
  for (int i = 0; i < 1000; ++i) request += " x";
  run(request);
  EXPECT_LT(broker.broker().storage().status().log_size, 20 * kib);
  broker.restart();
  EXPECT_EQ(run("LLEN " + key), "1000");
}

TEST_F(LogTest, AFolderWithOnlyExtentsLeftIsNotTakenForANewOne) {
  push_three();
  broker.compact();
  broker.stop();
  for (const Bytes& name : disk.list()) {
    if (!name.starts_with(extent_file.prefix)) disk.remove(name);
  }
  EXPECT_THAT(refusal(), HasSubstr("manifest is missing"));
}

TEST_F(LogTest, AMissingManifestIsNotTakenForANewFolder) {
  disk.remove("manifest");
  EXPECT_THAT(refusal(), HasSubstr("manifest is missing"));
}

TEST_F(LogTest, ASegmentThatIsCutShortAfterACleanShutdownIsRefused) {
  push_three();
  const auto [name, last_batch] = batch_with("third");
  broker.broker().storage().shut_down();
  broker.stop();
  const Bytes whole = disk.contents(name);
  for (const size_t size : {block_size, last_batch, last_batch + 10}) {
    disk.tamper(name, [&](Bytes& contents) { contents = whole.substr(0, size); });
    EXPECT_THAT(refusal(), HasSubstr(name + " is damaged at offset")) << size;
  }
}

TEST_F(LogTest, ALaterFormatIsRefusedByName) {
  disk.tamper("manifest", [](Bytes& contents) { contents[offsetof(FileHeader, version)] = 9; });
  EXPECT_THAT(refusal(), HasSubstr("has format 9, and this Millrace reads format 1"));
}

TEST_F(LogTest, EveryByteOfASnapshotIsChecked) {
  push_three();
  broker.compact();
  for (const Bytes& file : {Bytes{"manifest"}, index_file.name(1), extent_file.name(1)}) {
    for (size_t offset = 0; offset < disk.contents(file).size(); ++offset) {
      flip({file, offset});
      EXPECT_THAT(refusal(), HasSubstr(file)) << offset;
      flip({file, offset});
    }
  }
  EXPECT_EQ(refusal(), "started");
}

TEST_F(LogTest, EverysecSurvivesAKillAtOnceAndAPowerLossAfterASecond) {
  broker.settings.appendfsync = server::AppendFsync::everysec;
  broker.restart();
  run("RPUSH q before-kill");
  broker.stop();
  broker.start();
  run("RPUSH q a-second-old");
  broker.advance(1s);
  broker.advance(5ms);  // The sync that has just started ends.
  run("RPUSH q too-new");
  broker.restart();
  EXPECT_EQ(run("LRANGE q 0 -1"), "['before-kill', 'a-second-old']");
}

TEST_F(LogTest, WithoutALogTheDataIsKeptAcrossCleanRestartsAndChangesOfMode) {
  run("RPUSH q logged");
  broker.settings.appendonly = false;
  broker.restart();
  run("RPUSH q saved");
  broker.restart_cleanly();
  run("RPUSH q lost");
  broker.settings.appendonly = true;
  broker.restart();
  EXPECT_EQ(run("LRANGE q 0 -1"), "['logged', 'saved']");
}

}  // namespace
}  // namespace millrace::test
