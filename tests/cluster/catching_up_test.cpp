#include "server/broker.h"
#include "tests/cluster/world_test.h"

namespace millrace::test {
namespace {

class CatchingUp : public FormedGroupTest {
 protected:
  // The node is left down.
  void give_a_a_tail() {
    world.isolate(a);
    Client producer = world.connect(a);
    for (int i = 0; i < 20; ++i) {
      producer.send("RPUSH q lost");
      world.run_for(5ms);
    }
    a.crash(Ending::power_loss);
    world.network.heal();
    EXPECT_EQ(run(await_leader_other_than(a), "RPUSH q kept"), "2");
  }

  // From the node's present folder, each time. Gives the number of steps.
  size_t crash_at_each_step(Machine& machine, const std::function<void()>& check) {
    const FolderCopy folder = copy_folder(machine.disk);
    for (size_t steps = 0;; ++steps) {
      SCOPED_TRACE(fmt::format("crashed after {} changes", steps));
      machine.crash_after(steps, static_cast<Ending>(steps % 3));
      machine.start();
      await([&] { return !machine.is_up() || world.is_settled(group); });
      const bool has_crashed = !machine.is_up();
      machine.call_off_crash();
      machine.start();
      settle();
      check();
      if (!has_crashed || HasFailure()) return steps;
      machine.crash();
      restore_folder(machine.disk, folder);
    }
  }
};

TEST_F(CatchingUp, ATailThatTheLeaderLacksIsDropped) {
  give_a_a_tail();
  a.start();
  EXPECT_EQ(agreed_list(), "['0', 'kept']");
  EXPECT_EQ(a.status().snapshots_taken, 0);
  restart(a, Ending::power_loss);
  EXPECT_EQ(agreed_list(), "['0', 'kept']");
}

TEST_F(CatchingUp, ACutSurvivesACrashAtEachStep) {
  give_a_a_tail();
  const size_t steps = crash_at_each_step(a, [&] {
    EXPECT_EQ(run(a, "LRANGE q 0 -1"), "['0', 'kept']");
    EXPECT_EQ(a.status().snapshots_taken, 0);
  });
  EXPECT_GT(steps, 20);
}

TEST_F(CatchingUp, ALoadThatFindsTheDiskFullLeavesNothingInMemory) {
  EXPECT_EQ(run(a, "RPUSH first 1"), "1");
  give_a_a_tail();
  run(*world.leader_of(group), "DEL first");
  compact(*world.leader_of(group));
  world.isolate(a);
  a.start();
  await(a, Phase::seeking);
  a.disk.capacity = 0;
  world.network.heal();
  await([&] { return a.status().position == 0; });
  a.disk.capacity = gib;
  EXPECT_EQ(agreed_list(), "['0', 'kept']");
}

TEST_F(CatchingUp, ASnapshotSurvivesACrashAtEachStep) {
  c.crash();
  await_in_sync("ab");
  hand_over(a, b);  // A leader keeps the log for one that it has seen go.
  Machine& leader = b;
  fill(leader, 16 * kib);
  compact(leader);
  EXPECT_EQ(run(leader, "RPUSH q 1"), "2");
  const Bytes bulk = run(leader, "LRANGE bulk 0 -1");
  const size_t steps = crash_at_each_step(c, [&] {
    EXPECT_EQ(run(c, "LRANGE q 0 -1"), "['0', '1']");
    EXPECT_EQ(run(c, "LRANGE bulk 0 -1"), bulk);
  });
  EXPECT_EQ(c.status().snapshots_taken, 1);
  EXPECT_GT(steps, 20);
}

TEST_F(CatchingUp, AFollowerServesReadsAsSoonAsItHasCaughtUp) {
  restart(c);
  await([&] { return c.status().committed == a.status().position; });
  EXPECT_EQ(run(c, "LLEN q"), "1");
}

TEST_F(CatchingUp, AReturningFollowerGetsOnlyWhatItMissed) {
  fill(a, 256 * kib);
  compact(a);
  c.crash();
  fill(a, 32 * kib);
  compact(a);
  const size_t before = c.host().bytes_received;
  c.start();
  settle();
  EXPECT_LT(c.host().bytes_received - before, 40 * kib);
  EXPECT_EQ(agreed_list(), "['0']");
}

TEST_F(CatchingUp, ANewLeaderKeepsTheLogForAMemberThatItHasNotHeardFrom) {
  fill(a, 256 * kib);
  compact(b);
  compact(c);
  a.crash();
  const Machine& leader = await_leader_other_than(a);
  fill(leader, 32 * kib);
  compact(leader);
  a.start();
  EXPECT_EQ(agreed_list(), "['0']");
  EXPECT_EQ(a.status().snapshots_taken, 0);
}

TEST_F(CatchingUp, ASlowSnapshotIsNotInVain) {
  fill(a, 512 * kib);
  compact(a);
  world.network.socket_buffer = 8 * kib;
  world.network.least_delay = world.network.most_delay = 40ms;
  Machine& d = world.add_machine("d:1", group);
  d.start();
  int compactions = 0;
  for (; !d.status().is_in_sync; ++compactions) {
    ASSERT_LT(compactions, 100);
    fill(a, 4 * kib);
    compact(a);
  }
  EXPECT_GT(compactions, 5);
  EXPECT_EQ(d.status().snapshots_taken, 1);
  EXPECT_EQ(run(d, "LLEN bulk"), run(a, "LLEN bulk"));
}

TEST_F(CatchingUp, SpilledDataStaysOnDisk) {
  a.with_broker([](server::Broker& broker) { broker.storage().set_max_memory(512 * kib); });
  fill(a, 768 * kib);
  compact(a);
  fill(a, 768 * kib);
  Machine& d = world.add_machine("d:1", group);
  d.settings.maxmemory = 512 * kib;
  d.start();
  settle();
  d.with_broker([](server::Broker& broker) { EXPECT_LT(broker.environment().heap_in_use(), 512 * kib); });
  hand_over(a, d);
  EXPECT_EQ(agreed_list(), "['0']");
}

TEST_F(CatchingUp, AFollowerThatDoesNotReadCostsBoundedMemory) {
  b.crash();
  Machine& copy = world.add_machine("d:1");
  copy.settings.replicaof = a.address();
  copy.start();
  await(copy, Phase::following);
  world.network.socket_buffer = 2 * mib;
  copy.pause();
  Client producer = world.connect(a);
  for (char letter = 'a'; letter < 'a' + 22; ++letter)
    EXPECT_EQ(producer.ask({"SET", "k", Bytes(mib, letter)}).text, "OK");
  copy.resume();
  await([&] { return copy.status().committed == a.status().position; });
  EXPECT_EQ(run(copy, "GETRANGE k 0 0"), "'v'");
  EXPECT_GT(a.host().largest_backlog, 15 * mib);
  EXPECT_LT(a.host().largest_backlog, 18 * mib);
}

}  // namespace
}  // namespace millrace::test
