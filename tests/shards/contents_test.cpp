#include <filesystem>
#include <fstream>

#include "broker/store/page_pool.h"
#include "persistence/tools/log_walk.h"
#include "tests/shards/shard_test.h"
#include "tests/support/folder_tools.h"

namespace millrace::test {
namespace {

// That log has an effect of every kind that a client can cause.
TEST(CopiedEffects, AreTheSameBytesForEveryKind) {
  TestBroker broker;
  const auto folder = persistence::view_folder(MILLRACE_SOURCE_DIR "/tests/format-1/data");
  size_t batches = 0;
  walk_log(*folder, persistence::Manifest::read(*folder).eras().back(), [&](const persistence::LoggedBatch& batch) {
    for (const bool is_wanted : {true, false}) {
      Buffer copy;
      Writer writer{copy};
      broker.broker().registry().copy(batch.effects, writer, [&](const EffectHead& /*head*/) { return is_wanted; });
      EXPECT_EQ(copy.view(), is_wanted ? batch.effects : View{}) << "batch " << batch.header.position;
    }
    ++batches;
    return true;
  });
  EXPECT_GT(batches, 50);
}

class MovedContents : public ShardTest {
 protected:
  /// Runs those commands of the kept format that a shard takes, with all their keys in the slot of {foo}.
  void write_every_kind() {
    const testing::Matcher<Bytes> is_left_out = testing::ContainsRegex("^(MOVE|SWAPDB|EVAL|FUNCTION) ");
    std::ifstream commands{MILLRACE_SOURCE_DIR "/tests/format-1/commands.txt"};
    Client client = world.connect(a);
    for (Bytes line; std::getline(commands, line);) {
      std::istringstream words{line};
      Bytes first;
      Bytes second;
      Bytes third;
      words >> first >> second >> third;
      if (first == "@wait") {
        world.run_for(std::chrono::milliseconds{std::stoi(second)});
      } else if (first == "@clone") {
        const Bytes payload = client.ask({"DUMP", "{foo}" + second}).text;
        EXPECT_EQ(client.ask({"RESTORE", "{foo}" + third, "0", payload}).text, "OK");
      } else if (!is_left_out.Matches(line)) {
        EXPECT_THAT(client.run(with_tags(client, line)), Not(StartsWith("-"))) << line;
      }
    }
  }

  static Bytes with_tags(Client& client, Bytes line) {
    line += ' ';
    for (const Resp& key : client.ask("COMMAND GETKEYS " + line).elements) {
      line.insert(line.find(" " + key.text + " ") + 1, "{foo}");
    }
    return line;
  }

  /// The keys and limits of the slot.
  Bytes contents_of(Machine& machine) {
    Bytes contents;
    std::istringstream lines{world.dump(machine)};
    for (Bytes line; std::getline(lines, line);) {
      if (!line.starts_with("0 q ") && !line.starts_with("0 bar ")) contents += line + "\n";
    }
    constexpr View age = "'oldest-age', ";  // It grows with the clock.
    for (size_t at = 0; (at = contents.find(age, at)) != Bytes::npos;) {
      contents.erase(at, contents.find(',', at + age.size()) - at);
    }
    Client client = read_from(machine);
    for (const View name : {"{foo}list", "{foo}unlimited", "{foo}full", "{foo}jobs"}) {
      contents += client.ask({"QINFO", name}).elements.at(7).render();
    }
    return contents;
  }

  void expect_to_arrive_whole(Place place = Place::current()) {
    const Bytes before = contents_of(a);
    EXPECT_EQ(finish_move(place), "");
    const auto expect_same = [&](View when) {
      settle_shards(place);
      for (Machine* machine : {&d, &e, &f}) {
        const Bytes after = contents_of(*machine);
        const size_t differs = std::ranges::mismatch(before, after).in1 - before.begin();
        const size_t from = differs - std::min<size_t>(differs, 200);
        EXPECT_EQ(after.substr(from, 400), before.substr(from, 400)) << machine->address() << " " << when;
      }
    };
    expect_same("after the move");
    for (Machine* machine : {&d, &e, &f}) restart(*machine, Ending::power_loss);
    expect_same("after a restart");
    EXPECT_EQ(stored_in_slot(a), 0);
  }

  /// Stops the stream of pages when the target has some of a value's, and not the value.
  void hold_move_within_a_value() {
    add_ballast(8);
    begin_move();
    ASSERT_TRUE(world.run_until([&] { return d.disk.total_size() > mib; }, 1s, 50us));
    world.network.block(a.address(), d.address());
    world.run_for(100ms);
    ASSERT_EQ(stored_in_slot(d), 0);
  }
};

TEST_F(MovedContents, AreWholeFromTheSnapshot) {
  write_every_kind();
  hold_move_at(Stage::snapshot);
  expect_to_arrive_whole();
}

TEST_F(MovedContents, AreWholeIfWrittenWhileTheSnapshotIsOnItsWay) {
  run_all(a, {"RPUSH {foo}old before", "HSET {foo}hash z before", "SET {foo}gone before", "ZADD {foo}zset 7 before"});
  hold_move_at(Stage::snapshot);
  write_every_kind();
  expect_to_arrive_whole();
}

TEST_F(MovedContents, AreWholeFromTheLogThoughBothSidesCompact) {
  hold_move_at(Stage::log);
  write_every_kind();
  for (const Machine* machine : {&a, &d}) compact(*machine);
  run(a, "LPOP {foo}ballast");
  expect_to_arrive_whole();
}

TEST_F(MovedContents, ShareNoPagesWithTheirCopies) {
  add_ballast(2);
  run(a, "COPY {foo}ballast {foo}copy");
  hold_move_at(Stage::snapshot);
  run_all(a, {"LSET {foo}copy 0 changed", "COPY {foo}copy {foo}second", "RPOP {foo}ballast"});
  expect_to_arrive_whole();
}

TEST_F(MovedContents, SurviveCompactionsAndRestartsOfTheTargetWithinAValue) {
  hold_move_within_a_value();
  for (const Machine* machine : {&d, &e}) compact(*machine);
  restart(e, Ending::power_loss);
  f.crash();
  f.wipe();
  f.start();
  settle_shards();
  expect_to_arrive_whole();
}

TEST_F(MovedContents, SpillOnBothSidesAndKeepMemoryBounded) {
  for (Machine& machine : world.machines) limit_memory(machine, 2 * mib);
  Client client = world.connect(a);
  for (int i = 0; i < 6000; ++i) client.send({"RPUSH", "{foo}jobs", fmt::format("{:.<2000}", i)});
  await([&] { return run(a, "LLEN {foo}jobs") == "6000"; });
  compact(a);
  begin_move();
  size_t most = 0;
  const auto measure = [&](server::Broker& /*broker*/) {
    most = std::max(most, PagePool::of_thread().resident_bytes());
  };
  world.run_until(
      [&] {
        for (Machine* machine : {&a, &d, &e}) machine->with_broker(measure);
        return stored_in_slot(a) == 0;
      },
      5s, 500us);
  EXPECT_EQ(finish_move(), "");
  EXPECT_LE(most, 2 * mib);
  EXPECT_EQ(run(d, "LLEN {foo}jobs"), "6000");
  for (const int i : {0, 2345, 5999}) {
    EXPECT_EQ(run(d, fmt::format("LINDEX {{foo}}jobs {}", i)), fmt::format("'{:.<2000}'", i));
  }
}

TEST_F(MovedContents, WaitAtTheSourceForASlowTarget) {
  add_ballast(48);
  begin_move();
  ASSERT_TRUE(world.run_until([&] { return a.status().bytes_moved > 0; }, 1s, 50us));
  d.pause();
  world.run_for(500ms);
  EXPECT_LT(a.status().bytes_moved, 9 * mib);
  d.resume();
  EXPECT_EQ(finish_move(), "");
  EXPECT_EQ(run(d, "LLEN {foo}ballast"), "48");
}

TEST_F(MovedContents, ArriveThoughProducersWriteAsFastAsTheNetworkCarries) {
  constexpr size_t enough = 64 * mib;
  const Bytes value(128 * kib, 'v');
  std::vector<Client> producers;
  for (int i = 0; i < 48; ++i) producers.emplace_back(world.connect(a)).send({"SET", "{foo}v", value});
  world.run_for(5ms);
  begin_move();
  size_t written = 0;
  const auto produce_until_the_pause = [&] {
    for (Client& producer : producers) {
      if (!producer.take_reply()) continue;
      producer.send({"SET", "{foo}v", value});
      written += value.size();
    }
    return written > enough || passages_of(a).leaving || !map().move;
  };
  ASSERT_TRUE(world.run_until(produce_until_the_pause, 30s, 200us));
  EXPECT_LE(written, enough);
  EXPECT_EQ(finish_move(), "");
  EXPECT_EQ(run(d, "STRLEN {foo}v"), std::to_string(value.size()));
}

TEST_F(MovedContents, LeaveAFolderThatTheToolsCanRead) {
  hold_move_within_a_value();
  const auto expect_readable = [&](MemoryDisk& folder) {
    EXPECT_THAT(FolderTools::check(folder), HasSubstr("is sound"));
    EXPECT_THAT(FolderTools::log(folder), Not(HasSubstr("error: ")));
    MemoryDisk copy;
    EXPECT_THAT(FolderTools::backup(folder, copy), Not(HasSubstr("error: ")));
    EXPECT_THAT(FolderTools::check(copy), HasSubstr("is sound"));
    const Bytes path = fmt::format("{}moving-{}.rdb", testing::TempDir(), getpid());
    EXPECT_THAT(FolderTools::export_to(folder, path), StartsWith("Exported"));
    std::filesystem::remove(path);
  };
  EXPECT_THAT(FolderTools::log(d.disk), HasSubstr("StagePage"));
  expect_readable(d.disk);
  compact(d);
  expect_readable(d.disk);
  give_proposals(sim::Etcd::Fate::held);
  world.network.heal();
  await([&] { return world.etcd.held_proposals() > 0; });
  for (Machine* machine : {&a, &d}) expect_readable(machine->disk);
}

}  // namespace
}  // namespace millrace::test
