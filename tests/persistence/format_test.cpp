#include <gmock/gmock.h>

#include <fstream>

#include "persistence/tools/log_text.h"
#include "persistence/tools/log_walk.h"
#include "tests/support/command_test.h"
#include "tests/support/folder_tools.h"

// tests/format-1/data was written by the first version of that format, and every later version must open it.
namespace millrace::test {
namespace {

using namespace persistence;

class KeptFormatTest : public testing::Test {
 protected:
  static Bytes path(View name) { return MILLRACE_SOURCE_DIR "/tests/format-1/" + Bytes{name}; }

  /// Runs commands.txt. It has two directives: `@wait MILLIS` and `@clone FROM TO`, by DUMP and RESTORE.
  void run_commands() {
    std::ifstream commands{path("commands.txt")};
    for (Bytes line; std::getline(commands, line);) {
      std::istringstream words{line};
      Bytes directive;
      Bytes first;
      Bytes second;
      words >> directive >> first >> second;
      if (directive == "@wait") {
        broker.advance(std::chrono::milliseconds{std::stoi(first)});
      } else if (directive == "@clone") {
        EXPECT_EQ(broker.client().run({"RESTORE", second, "0", broker.client().ask({"DUMP", first}).text}), "+OK");
      } else {
        EXPECT_THAT(broker.client().run(line), Not(testing::StartsWith("-"))) << line;
      }
    }
  }

  Bytes contents() {
    Bytes text;
    std::istringstream lines{broker.dump() + broker.client().run("FCALL greet 0")};
    for (Bytes line; std::getline(lines, line);) text += spell_bytes(line) + "\n";
    return text;
  }

  std::set<View> effects_not_in_log() {
    const Catalog& catalog = broker.broker().registry();
    std::map<uint8_t, View> missing;
    for (int id = 0; id <= UINT8_MAX; ++id) {
      try {
        missing[static_cast<uint8_t>(id)] = catalog.effect(static_cast<uint8_t>(id)).name;
      } catch (const CorruptData&) {
        missing.erase(static_cast<uint8_t>(id));
      }
    }
    walk_log(broker.disk(), Manifest::read(broker.disk()).eras().back(), [&](const LoggedBatch& batch) {
      for_each_effect(catalog, batch.effects, std::nullopt, [&](const auto& effect) { missing.erase(effect.id); });
      return true;
    });
    std::set<View> names;
    for (const auto& [id, name] : missing) names.insert(name);
    return names;
  }

  static constexpr Duration written_at = 1min;
  TestBroker broker;
};

TEST_F(KeptFormatTest, AFolderOfFormatOneOpens) {
  MemoryDisk kept;
  FolderTools::copy_files(*view_folder(path("data")), kept);
  EXPECT_THAT(FolderTools::check(kept), testing::HasSubstr("is sound"));
  broker.clock.elapsed = written_at;
  FolderTools::start_on_copy(broker, kept);
  std::ostringstream expected;
  expected << std::ifstream{path("contents.txt")}.rdbuf();
  EXPECT_EQ(contents(), expected.str());
  broker.compact();
  broker.restart();
  EXPECT_EQ(contents(), expected.str());
}

// Makes the folder for a new format. Database 1 is in its snapshot, and database 0 in its log.
TEST_F(KeptFormatTest, DISABLED_Write) {
  broker.settings.appendfsync = server::AppendFsync::no;
  broker.settings.history_seconds = 3600;
  broker.stop();
  for (const Bytes& name : broker.disk().list()) broker.disk().remove(name);
  broker.start();
  broker.client().run("SELECT 1");
  run_commands();
  broker.client().run("SAVE\r\nRPOP list\r\nSELECT 0");
  run_commands();
  broker.advance(written_at - broker.clock.elapsed);
  const Bytes expected = contents();
  broker.broker().storage().shut_down();
  ASSERT_THAT(effects_not_in_log(), testing::IsEmpty());
  const auto folder = open_folder(path("data"));
  ASSERT_THAT(folder->list(), testing::IsEmpty()) << "a released format's folder is never written again";
  FolderTools::copy_files(broker.disk(), *folder);
  std::ofstream{path("contents.txt")} << expected;
}

}  // namespace
}  // namespace millrace::test
