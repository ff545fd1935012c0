#include "tests/cluster/world_test.h"

namespace millrace::test {
namespace {

/// `b` is a copy of `a`.
class PlainCopies : public WorldTest {
 protected:
  void SetUp() override {
    a.start();
    run(a, "RPUSH q 0");
    b.settings.replicaof = a.address();
    b.start();
    await_copy(b, a);
  }

  void await_copy(const Machine& copy, const Machine& original, Place place = Place::current()) {
    const auto is_level = [&] {
      return copy.status().phase == Phase::following && copy.status().committed == original.status().position;
    };
    await(is_level, 30s, place);
  }
  Bytes list(const Machine& machine) { return run(machine, "LRANGE q 0 -1"); }
};

TEST_F(PlainCopies, FollowAndAreNotAwaited) {
  b.pause();
  EXPECT_EQ(run(a, "RPUSH q 1"), "2");
  b.resume();
  await_copy(b, a);
  EXPECT_EQ(list(b), "['0', '1']");
  EXPECT_THAT(run(b, "RPUSH q 2"), StartsWith("-READONLY"));
}

TEST_F(PlainCopies, NeedNoSnapshotAfterARestartOfEither) {
  for (Machine* machine : {&b, &a}) {
    restart(*machine, Ending::power_loss);
    run(a, "RPUSH q x");
    await_copy(b, a);
  }
  EXPECT_EQ(list(b), "['0', 'x', 'x']");
  EXPECT_EQ(b.status().snapshots_taken, 0);
}

TEST_F(PlainCopies, ServeReadsWithoutTheOriginal) {
  run(a, "RPUSH q 1");
  a.crash();
  EXPECT_EQ(list(b), "['0', '1']");
  restart(b);
  EXPECT_EQ(list(b), "['0', '1']");
}

TEST_F(PlainCopies, TheCommandReplacesOtherDataAndEndsWaits) {
  c.start();
  run(c, "SET mine 1");
  Client worker = begin(c, "BLPOP q 0");
  EXPECT_EQ(run(c, "REPLICAOF a 1"), "+OK");
  EXPECT_THAT(worker.await(), StartsWith("-UNBLOCKED"));
  await_copy(c, a);
  EXPECT_EQ(world.dump(c), world.dump(a));
}

TEST_F(PlainCopies, NoOneMakesABrokerOfItsOwn) {
  run(a, "QDELAY later m IN 100 RPUSH q 1");
  await_copy(b, a);
  EXPECT_EQ(run(b, "REPLICAOF NO ONE"), "+OK");
  EXPECT_EQ(run(b, "RPUSH q b"), "2");
  EXPECT_EQ(run(a, "RPUSH q a"), "2");
  world.run_for(200ms);
  EXPECT_EQ(list(b), "['0', 'b', '1']");

  EXPECT_EQ(run(a, "REPLICAOF b 1"), "+OK");
  await_copy(a, b);
  EXPECT_EQ(list(a), "['0', 'b', '1']");
}

TEST_F(PlainCopies, APromotedOneKeepsItsWritesThroughARestartWithTheOldSetting) {
  run(b, "REPLICAOF NO ONE");
  EXPECT_EQ(run(b, "RPUSH q b"), "2");
  restart(b);
  await(b, Phase::halted);
  EXPECT_EQ(list(b), "['0', 'b']");
  EXPECT_EQ(run(b, "REPLICAOF a 1"), "+OK");
  await_copy(b, a);
  EXPECT_EQ(list(b), "['0']");
}

TEST_F(PlainCopies, AnOriginalKeepsWhatAGroupThatItsCopyFoundedLacks) {
  b.crash();
  EXPECT_EQ(run(a, "RPUSH q late"), "2");
  b.settings.replicaof.clear();
  for (Machine& machine : world.machines) machine.settings.group = "g";
  b.start();
  c.start();
  await([&] { return world.leader_of("g") == &b; });
  restart(a);
  await(a, Phase::halted);
  a.settings.group.clear();
  restart(a);
  EXPECT_EQ(list(a), "['0', 'late']");
}

TEST_F(PlainCopies, TheCommandCanBeTakenBackAtOnce) {
  Client client = begin(a, "REPLICAOF c 1\r\nREPLICAOF NO ONE\r\nRPUSH q 1");
  EXPECT_EQ(client.receive(), "+OK | +OK | 2");
}

TEST_F(PlainCopies, AnEmptiedOriginalDoesNotWipeThem) {
  a.crash();
  a.wipe();
  a.start();
  await(b, Phase::halted);
  EXPECT_EQ(list(b), "['0']");
  EXPECT_EQ(run(b, "REPLICAOF a 1"), "+OK");
  await_copy(b, a);
  EXPECT_EQ(list(b), "[]");
}

TEST_F(PlainCopies, ARestoredOriginalDoesNotWipeThem) {
  FolderCopy backup = copy_folder(a.disk);
  backup.erase("node");
  run(a, "RPUSH q 1");
  await_copy(b, a);
  a.crash();
  restore_folder(a.disk, backup);
  a.start();
  await(b, Phase::halted);
  EXPECT_EQ(list(b), "['0', '1']");
}

TEST_F(PlainCopies, DropWhatTheOriginalLostWithItsPower) {
  a.settings.appendfsync = server::AppendFsync::everysec;
  for (const bool has_snapshot_of_it : {false, true}) {
    restart(a);
    await_copy(b, a);
    run(a, "RPUSH q lost");
    await_copy(b, a);
    if (has_snapshot_of_it) compact(b);
    restart(a, Ending::power_loss);
    run(a, "RPUSH q kept");
    world.run_for(2s);
    await_copy(b, a);
    EXPECT_EQ(list(b), has_snapshot_of_it ? "['0', 'kept', 'kept']" : "['0', 'kept']");
  }
}

TEST_F(PlainCopies, WaitCountsThoseThatHaveTheWrites) {
  Client client = world.connect(a);
  b.pause();
  client.run("RPUSH q 1");
  EXPECT_EQ(client.run("WAIT 1 100"), "0");
  EXPECT_EQ(client.run("WAITAOF 1 1 100"), "[1, 0]");
  client.send("WAIT 1 0");
  world.run_for(100ms);
  EXPECT_EQ(client.receive(), "");
  b.resume();
  EXPECT_EQ(client.await(), "1");
  EXPECT_EQ(client.run("WAIT 2 100"), "1");
  EXPECT_THAT(run(b, "WAIT 1 0"), StartsWith("-ERR WAIT cannot be used with replica"));
}

TEST_F(PlainCopies, WaitaofWaitsForTheirSyncs) {
  b.settings.appendfsync = server::AppendFsync::everysec;
  restart(b);
  await_copy(b, a);
  Client client = world.connect(a);
  client.run("RPUSH q 1");
  EXPECT_EQ(client.run("WAIT 1 100"), "1");
  EXPECT_EQ(client.run("WAITAOF 0 1 100"), "[1, 0]");
  EXPECT_EQ(client.run("WAITAOF 0 1 0"), "[1, 1]");
  a.crash();
  restart(b, Ending::power_loss);
  EXPECT_EQ(list(b), "['0', '1']");
}

TEST_F(PlainCopies, LogInWithThePassword) {
  a.settings.requirepass = "secret";
  restart(a);
  await([&] { return b.status().trouble.find("masterauth") != Bytes::npos; });
  b.settings.masterauth = "secret";
  restart(b);
  await_copy(b, a);
}

using CopyOfAGroup = FormedGroupTest;

TEST_F(CopyOfAGroup, FindsEachLeaderAndIsNeverInTheSet) {
  Machine& copy = world.add_machine("d:1");
  copy.settings.replicaof = b.address();
  copy.start();
  await(copy, Phase::following);
  EXPECT_EQ(run(a, "WAIT 3 1000"), "3");
  a.crash();
  EXPECT_EQ(run(await_leader_other_than(a), "RPUSH q 1"), "2");
  await([&] { return run(copy, "LLEN q") == "2"; });
  EXPECT_EQ(in_sync(), "bc");
}

}  // namespace
}  // namespace millrace::test
