#include "tests/cluster/world_test.h"

namespace millrace::test {
namespace {

using Promotion = FormedGroupTest;

TEST_F(Promotion, FollowsTheDeathOfTheLeadersProcessWithinASecond) {
  a.crash();
  const Instant start = world.now();
  EXPECT_EQ(run(await_leader_other_than(a), "RPUSH q 1"), "2");
  EXPECT_LT(world.now() - start, 1s);
  a.start();
  EXPECT_EQ(agreed_list(), "['0', '1']");
  EXPECT_EQ(epoch(), 2);
}

TEST_F(Promotion, FollowsTheEndOfASilentLeadersLease) {
  a.crash(Ending::power_loss);
  const Instant start = world.now();
  EXPECT_EQ(run(await_leader_other_than(a), "RPUSH q 1"), "2");
  EXPECT_LT(world.now() - start, world.etcd.lease_time + 1s);
}

TEST_F(Promotion, FollowsALeaderThatReachesOnlyEtcd) {
  world.network.partition(a.address(), b.address());
  world.network.partition(a.address(), c.address());
  EXPECT_EQ(run(await_leader_other_than(a), "RPUSH q 1"), "2");
}

TEST_F(Promotion, ARestartedLeaderTakesANewEpoch) {
  restart(a);
  EXPECT_EQ(agreed_list(), "['0']");
  EXPECT_EQ(epoch(), 2);
}

TEST_F(Promotion, IsOnlyForAMemberOfTheSet) {
  c.crash();
  EXPECT_EQ(run(a, "RPUSH q 1"), "2");
  a.crash();
  b.crash();
  c.start();
  world.add_machine("d:1", group).start();
  world.run_for(10s);
  EXPECT_EQ(epoch(), 1);
  EXPECT_THAT(c.status().trouble, HasSubstr("Start a:1 or b:1"));
  b.start();
  EXPECT_EQ(agreed_list(), "['0', '1']");
}

TEST_F(Promotion, TheLongestLogGoesFirst) {
  world.network.block(a.address(), b.address());
  Client producer = begin(a, "RPUSH q 1");
  a.crash(Ending::power_loss);
  EXPECT_EQ(&await_leader_other_than(a), &c);
  EXPECT_EQ(agreed_list(), "['0', '1']");
}

TEST_F(Promotion, IsNotForAnEmptiedFolder) {
  for (Machine& machine : world.machines) machine.crash();
  for (Machine* emptied : {&a, &b}) {
    emptied->wipe();
    emptied->start();
  }
  world.run_for(10s);
  EXPECT_EQ(epoch(), 1);
  c.start();
  EXPECT_EQ(agreed_list(), "['0']");
}

TEST_F(Promotion, IsNotForATornLogWhileAnotherMayBeWhole) {
  EXPECT_EQ(run(a, "RPUSH q 1"), "2");
  for (Machine& machine : world.machines) machine.crash();
  for (Machine* torn : {&a, &b}) {
    torn->damage_last_batch();
    torn->start();
  }
  world.run_for(10s);
  EXPECT_EQ(epoch(), 1);
  c.start();
  EXPECT_EQ(agreed_list(), "['0', '1']");

  // It has caught up, and that outlasts a restart.
  for (Machine& machine : world.machines) machine.crash();
  a.start();
  b.start();
  EXPECT_EQ(agreed_list(), "['0', '1']");
}

TEST_F(Promotion, IsForTheLongestLogIfAllAreTorn) {
  EXPECT_EQ(run(a, "RPUSH q 1"), "2");
  b.pause();
  c.pause();
  Client producer = begin(a, "RPUSH q 2");
  for (Machine& machine : world.machines) {
    machine.crash();
    machine.damage_last_batch();
    machine.start();
  }
  EXPECT_EQ(agreed_list(), "['0', '1']");
  EXPECT_EQ(world.leader_of(group), &a);
}

TEST_F(Promotion, IsNotForADamagedFolderUntilItHasASnapshot) {
  compact(b);
  for (Machine& machine : world.machines) machine.crash();
  b.disk.tamper("manifest", [](Bytes& bytes) { bytes.back() ^= 1; });
  b.start();
  world.add_machine("d:1", group).start();
  world.run_for(10s);
  EXPECT_EQ(epoch(), 1);
  EXPECT_TRUE(has_file(b, "index-"));
  c.start();
  EXPECT_EQ(agreed_list(), "['0']");
  EXPECT_EQ(b.status().snapshots_taken, 1);
}

TEST_F(Promotion, IsNotForANodeWhoseSyncFailedUntilItHasASnapshot) {
  b.fail_next_sync();
  give_proposals(sim::Etcd::Fate::lost);
  Client producer = begin(a, "RPUSH q 1");
  EXPECT_THAT(std::exchange(b.last_words, {}), HasSubstr("Input/output error"));
  a.crash();
  c.crash();
  give_proposals(sim::Etcd::Fate::answered);
  b.start();
  world.run_for(10s);
  EXPECT_EQ(epoch(), 1);
  c.start();
  EXPECT_EQ(agreed_list(), "['0', '1']");
  EXPECT_EQ(b.status().snapshots_taken, 1);
}

TEST_F(Promotion, AClaimThatLandsAfterItsNodeHasDiedIsOvertaken) {
  give_proposals(sim::Etcd::Fate::held);
  world.network.partition(c.address(), sim::Etcd::address);
  a.crash();
  await([&] { return world.etcd.held_proposals() > 0; });
  restart(b);
  world.run_for(10ms);
  EXPECT_EQ(world.etcd.land_held_proposals(), 1);
  give_proposals(sim::Etcd::Fate::answered);
  world.network.heal();
  EXPECT_EQ(agreed_list(), "['0']");
  EXPECT_EQ(epoch(), 3);
}

using Deposition = FormedGroupTest;

TEST_F(Deposition, ClosesClientsWithNoErrorForALoggedWrite) {
  Client worker = begin(a, "BLPOP jobs 0");
  Client idler = world.connect(a);
  world.etcd.lease_time = 500ms;  // So that it is deposed before it stalls.
  world.run_for(300ms);
  world.isolate(a);
  Client producer = begin(a, "RPUSH q 1");
  await_leader_other_than(a);
  world.network.heal();
  await(a, Phase::following);
  for (Client* client : {&worker, &idler, &producer}) EXPECT_EQ(client->receive(), Client::closed);
  settle();
  EXPECT_THAT(run(a, "RPUSH q 2"), StartsWith("-READONLY"));
}

TEST_F(Deposition, ALeaderThatWakesUpCanCommitNothing) {
  Client producer = world.connect(a);
  EXPECT_EQ(producer.run("PING"), "+PONG");
  a.pause();
  EXPECT_EQ(run(await_leader_other_than(a), "RPUSH q new"), "2");
  world.etcd.stale_hosts = {a.address()};
  producer.send("RPUSH q old");
  a.resume();
  EXPECT_EQ(producer.await(), Client::closed);
  world.etcd.stale_hosts.clear();
  EXPECT_EQ(agreed_list(), "['0', 'new']");
}

TEST_F(Deposition, TheFenceOutlastsARestart) {
  world.isolate(a);
  Machine& leader = await_leader_other_than(a);
  Machine& follower = &leader == &b ? c : b;
  leader.crash();
  world.etcd.set_up(false);
  restart(follower, Ending::power_loss);
  world.network.heal();
  EXPECT_FALSE(world.run_until(
      [&] { return follower.status().phase != Phase::seeking && follower.status().phase != Phase::loading; }, 5s));
  EXPECT_EQ(a.status().phase, Phase::seeking);
  EXPECT_EQ(a.status().epoch, 2);
}

}  // namespace
}  // namespace millrace::test
