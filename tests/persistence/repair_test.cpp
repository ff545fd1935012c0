#include <gmock/gmock.h>

#include <ranges>

#include "persistence/log_format.h"
#include "persistence/manifest.h"
#include "tests/support/command_test.h"
#include "tests/support/folder_tools.h"

namespace millrace::test {
namespace {

using namespace persistence;
using testing::AllOf;
using testing::HasSubstr;

class RepairTest : public testing::Test {
 protected:
  Bytes run(View request) { return broker.client().run(request); }
  void shut_down() {
    broker.advance(100ms);
    broker.broker().storage().shut_down();
    broker.stop();
  }

  /// Overwrites `text` in the newest file of this kind that has it, and returns the file's name.
  Bytes destroy(const FileKind& kind, View text) {
    for (const uint64_t number : kind.list(disk) | std::views::reverse) {
      const size_t offset = disk.contents(kind.name(number)).find(text);
      if (offset == Bytes::npos) continue;
      disk.tamper(kind.name(number), [&](Bytes& contents) { contents.replace(offset, text.size(), text.size(), '#'); });
      return kind.name(number);
    }
    throw std::runtime_error{"not on disk"};
  }

  Bytes check() {
    disk.before_change = [](View change, const Bytes& name) { ADD_FAILURE() << change << " " << name; };
    Bytes printed = FolderTools::check(disk);
    disk.before_change = nullptr;
    return printed;
  }

  /// Gives what it printed, and starts the broker.
  Bytes repair() {
    EXPECT_THAT(check(), HasSubstr("The folder is damaged"));
    Bytes printed = FolderTools::repair(disk);
    EXPECT_THAT(check(), HasSubstr("The folder is sound")) << printed;
    broker.restart();
    return printed;
  }

  TestBroker broker;
  MemoryDisk& disk = broker.disk();
};

TEST_F(RepairTest, AFlippedBitAnywhereIsFoundAndCostsNothing) {
  run("RPUSH q a b\r\nHSET h f v");
  broker.compact();
  run("LPOP q");
  const Bytes data = broker.dump();
  shut_down();
  const Bytes segment = segment_file.name(Manifest::read(disk).first_segment);
  std::vector<std::pair<Bytes, size_t>> places;
  for (const Bytes& file : {Bytes{"manifest"}, index_file.name(1), extent_file.name(1)}) {
    for (size_t offset = 0; offset < disk.contents(file).size(); offset += 5) places.emplace_back(file, offset);
  }
  for (size_t offset = 0; offset < sizeof(SegmentHeader); offset += 4) places.emplace_back(segment, offset);
  for (size_t offset = 0; offset < sizeof(BatchHeader) + 5; offset += 4)
    places.emplace_back(segment, block_size + offset);
  for (const auto& [file, offset] : places) {
    MemoryDisk copy;
    FolderTools::copy_files(disk, copy);
    copy.tamper(file, [&](Bytes& contents) { contents[offset] ^= 4; });
    EXPECT_THAT(FolderTools::repair(copy), AllOf(HasSubstr(file), HasSubstr("Giving up no data"))) << offset;
    EXPECT_EQ(FolderTools::dump_of(copy, broker.clock), data) << file << offset;
  }
}

TEST_F(RepairTest, ALostPageCostsItsKeyUnderWhateverNameUntilItIsReplaced) {
  run("RPUSH renamed page-one x\r\nRPUSH replaced page-two\r\nRPUSH copied page-three\r\nRPUSH sound a");
  broker.compact();
  run("LMOVE renamed sound RIGHT RIGHT\r\nRENAME renamed new\r\nRPUSH renamed fresh\r\nEXPIRE new 1000");
  run("DEL replaced\r\nRPUSH replaced again\r\nCOPY copied copy\r\nMOVE copy 1\r\nSWAPDB 1 2");
  shut_down();
  for (const View text : {"page-one", "page-two", "page-three"}) destroy(extent_file, text);
  EXPECT_THAT(check(), HasSubstr("/data/" + extent_file.name(1) + " is damaged at offset 16:"));
  EXPECT_THAT(repair(), HasSubstr("\nGiving up key db0 \"copied\"\nGiving up key db0 \"new\"\n"
                                  "Giving up key db2 \"copy\"\nThe folder is repaired"));
  EXPECT_EQ(broker.dump(), "0 renamed ['fresh']\n0 replaced ['again']\n0 sound ['a', 'x']\n");
}

TEST_F(RepairTest, HistoryRebuildsALostSnapshot) {
  broker.settings.history_seconds = 60;
  broker.restart();
  run("RPUSH q precious b");
  broker.compact();
  run("RPOP q");
  shut_down();
  disk.remove(extent_file.name(1));
  EXPECT_THAT(repair(), AllOf(HasSubstr("is missing"), HasSubstr("Giving up no data")));
  EXPECT_EQ(broker.dump(), "0 q ['precious']\n");
}

TEST_F(RepairTest, ALostBatchCostsAllAfterItAndTheyAreListed) {
  for (const View request : {"RPUSH q first", "RPUSH q second", "LPOP q\r\nSET other x"}) run(request);
  shut_down();
  const Bytes file = destroy(segment_file, "second");
  MemoryDisk copy;
  EXPECT_THAT(FolderTools::backup(disk, copy), HasSubstr("whole up to position 1"));
  EXPECT_THAT(FolderTools::restore(disk, copy, {{1, never}}), HasSubstr("as of position 1"));
  EXPECT_THAT(repair(),
              AllOf(HasSubstr(file + " is damaged at offset 4096"), HasSubstr("batch 2, which cannot be read"),
                    HasSubstr(R"(batch 3 of 2027-01-15T08:00:00.000Z, which touched db0 "other", db0 "q")")));
  EXPECT_EQ(broker.dump(), "0 q ['first']\n");
  run("RPUSH q later");
  broker.restart();
  EXPECT_EQ(broker.dump(), "0 q ['first', 'later']\n");
}

TEST_F(RepairTest, AMissingSegmentIsNamed) {
  for (int i = 0; i < 40; ++i) run("RPUSH q x");
  shut_down();
  disk.remove(segment_file.name(3));
  EXPECT_THAT(repair(), AllOf(HasSubstr(segment_file.name(3) + " is missing"), HasSubstr("batches 3 to 17, which")));
  EXPECT_EQ(run("LLEN q"), "2");
}

TEST_F(RepairTest, ALostPartOfTheIndexTakesNoEffectOnFaith) {
  run("RPUSH named-in-index a b");
  run("SELECT 1\r\nRPUSH replaced a\r\nSELECT 0");
  broker.compact();
  run("LPOP named-in-index\r\nSELECT 1\r\nDEL replaced\r\nRPUSH replaced b");
  shut_down();
  destroy(index_file, "named-in-index");
  EXPECT_THAT(repair(), AllOf(HasSubstr("key db0 \"named-in-index\""), HasSubstr("whose names are lost")));
  EXPECT_EQ(broker.dump(), "1 replaced ['b']\n");
}

TEST_F(RepairTest, ATornTailIsNoDamage) {
  run("RPUSH q first");
  run("RPUSH q second");
  broker.stop();
  destroy(segment_file, "second");
  EXPECT_THAT(check(), AllOf(HasSubstr("breaks off at offset 4096"), HasSubstr("is sound")));
}

TEST_F(RepairTest, ALaterFormatIsLeftAlone) {
  shut_down();
  for (const Bytes& name : disk.list()) {
    disk.tamper(name, [](Bytes& contents) { contents[offsetof(FileHeader, version)] = 2; });
  }
  EXPECT_THAT(FolderTools::repair(disk), HasSubstr("error: /data/manifest has format 2"));
}

TEST_F(RepairTest, OneThatIsCutShortCanBeRunAgain) {
  run("RPUSH lost page-one\r\nRPUSH q a");
  broker.compact();
  run("RPUSH q b");
  shut_down();
  destroy(extent_file, "page-one");
  for (int steps = 0;; ++steps) {
    MemoryDisk copy;
    FolderTools::copy_files(disk, copy);
    copy.before_change = [left = steps](View /*change*/, const Bytes& /*name*/) mutable {
      if (left-- <= 0) throw std::runtime_error{"crash"};
    };
    if (FolderTools::repair(copy).ends_with("is repaired\n")) break;
    ASSERT_LT(steps, 100);
    copy.before_change = nullptr;
    copy.lose_power();
    FolderTools::repair(copy);
    EXPECT_EQ(FolderTools::dump_of(copy, broker.clock), "0 q ['a', 'b']\n") << steps;
  }
}

}  // namespace
}  // namespace millrace::test
