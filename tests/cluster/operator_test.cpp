#include "server/broker.h"
#include "tests/cluster/world_test.h"

namespace millrace::test {
namespace {

using Handover = FormedGroupTest;

TEST_F(Handover, GoesToTheNamedNodeAtOnce) {
  const Instant start = world.now();
  hand_over(a, c);
  EXPECT_EQ(run(c, "RPUSH q 1"), "2");
  EXPECT_LT(world.now() - start, 100ms);
  EXPECT_EQ(agreed_list(), "['0', '1']");
  EXPECT_EQ(in_sync(), "abc");
}

TEST_F(Handover, AnswersEveryWriteThatItHasTaken) {
  c.pause();
  Client early = begin(a, "RPUSH q 1");
  EXPECT_EQ(run(a, "FAILOVER"), "+OK");
  Client late = begin(a, "RPUSH q 2");
  c.resume();
  await_leader_other_than(a);
  EXPECT_EQ(early.receive(), "2 | (closed)");
  EXPECT_EQ(late.receive(), Client::closed);
  EXPECT_EQ(agreed_list(), "['0', '1']");
}

// As when the dashboard adds a message.
TEST_F(Handover, DoesNotUndoAPopThatWasDueAsItBegan) {
  Client worker = begin(a, "BLPOP jobs 0");
  a.with_broker([](server::Broker& broker) {
    broker.engine().run_internal(0, std::array<View, 3>{"RPUSH", "jobs", "j"});
    broker.node().hand_over({});
  });
  EXPECT_EQ(run(await_leader_other_than(a), "LLEN jobs"), "0");
  EXPECT_EQ(worker.receive(), "['jobs', 'j'] | (closed)");
}

TEST_F(Handover, IsCalledOffIfTheSuccessorGoes) {
  c.pause();
  Client early = begin(a, "RPUSH q 1");
  EXPECT_EQ(run(a, "FAILOVER TO c 1"), "+OK");
  EXPECT_EQ(run(a, "RPUSH q 2"), "3");
  EXPECT_EQ(epoch(), 1);
  EXPECT_THAT(run(a, "FAILOVER TO c 1"), StartsWith("-NOGOODSLAVE"));
}

TEST_F(Handover, IsAskedForThroughEtcd) {
  const cluster::HandoverRequest request{.epoch = 1, .to = c.address()};
  world.etcd.apply(cluster::GroupRecords::prefix_of(group),
                   {.writes = {{Bytes{cluster::GroupRecords::handover_key}, request.encode()}}});
  EXPECT_EQ(&await_leader_other_than(a), &c);
  hand_over(c, a);
  world.run_for(5s);
  EXPECT_EQ(epoch(), 3);
}

TEST_F(Handover, ComesBeforeAStopAndLeavesNoTail) {
  EXPECT_EQ(run(a, "RPUSH q 1"), "2");
  a.stop();
  const Instant start = world.now();
  EXPECT_EQ(run(await_leader_other_than(a), "RPUSH q 2"), "3");
  EXPECT_LT(world.now() - start, 500ms);
  EXPECT_FALSE(a.is_up());
  a.start();
  EXPECT_EQ(agreed_list(), "['0', '1', '2']");
  EXPECT_EQ(a.status().snapshots_taken, 0);
}

TEST_F(Handover, DoesNotWaitForALeaderThatIsSlowToExit) {
  a.with_broker([](server::Broker& broker) { broker.node().prepare_to_stop(); });
  await(a, Phase::seeking);
  a.pause();
  const Instant start = world.now();
  EXPECT_EQ(run(await_leader_other_than(a), "RPUSH q 1"), "2");
  EXPECT_LT(world.now() - start, 500ms);
}

class Force : public FormedGroupTest {
 protected:
  // It lacks the acknowledged '1'.
  void force_c_without_the_others() {
    c.crash();
    EXPECT_EQ(run(a, "RPUSH q 1"), "2");
    world.run_for(10ms);
    a.crash();
    b.pause();
    c.start();
    world.run_for(5s);
    world.force(c);
    await(c, Phase::stalled);
  }
};

TEST_F(Force, MakesANodeLeadWithWhatItHas) {
  force_c_without_the_others();
  b.crash();
  EXPECT_THAT(run(c, "RPUSH q 2"), StartsWith("-NOREPLICAS"));
  world.add_machine("d:1", group).start();
  EXPECT_EQ(agreed_list(), "['0']");
  EXPECT_EQ(in_sync(), "cd");
}

TEST_F(Force, ANodeHaltsRatherThanDropWhatItKnowsToBeCommitted) {
  force_c_without_the_others();
  b.resume();
  await(b, Phase::halted);
  EXPECT_THAT(b.status().trouble, HasSubstr("it has committed writes that the leader lacks"));
}

TEST_F(Force, ANodeHaltsRatherThanDropATailFromBeforeIt) {
  force_c_without_the_others();
  a.start();
  await(a, Phase::halted);
  EXPECT_THAT(a.status().trouble, HasSubstr("they may have been acknowledged"));
  a.crash();
  a.disk.remove("node");
  a.settings.group.clear();
  a.start();
  EXPECT_EQ(run(a, "LRANGE q 0 -1"), "['0', '1']");
}

TEST_F(Force, GivesAWipedEtcdItsStateBack) {
  world.etcd.wipe();
  world.run_for(10s);
  EXPECT_EQ(run(a, "RPUSH q 1"), "2");
  EXPECT_FALSE(world.records_of(group).state);
  world.force(a);
  EXPECT_EQ(agreed_list(), "['0', '1']");
  EXPECT_EQ(in_sync(), "abc");
}

TEST_F(Force, IsNeededWhenEtcdGoesBackToAnOlderSet) {
  const cluster::GroupState backup = world.state_of(group).value();
  c.crash();
  await_in_sync("ab");
  EXPECT_EQ(run(a, "RPUSH q 1"), "2");
  world.etcd.apply(cluster::GroupRecords::prefix_of(group), {.writes = {{"state", backup.encode()}}});
  world.run_for(1s);
  EXPECT_EQ(run(a, "RPUSH q 2"), "3");
  a.crash();
  world.run_for(10s);
  EXPECT_THAT(b.status().trouble, HasSubstr("etcd has lost the group's state"));
  world.force(b);
  c.start();
  EXPECT_EQ(agreed_list(), "['0', '1', '2']");
}

TEST_F(Force, IsNeededBeforeAnyNodeLeadsOnAWipedEtcd) {
  for (Machine& machine : world.machines) machine.crash();
  world.etcd.wipe();
  a.wipe();
  for (Machine* machine : {&b, &a, &c}) machine->start();
  world.run_for(10s);
  EXPECT_FALSE(world.records_of(group).state);
  EXPECT_THAT(a.status().trouble, HasSubstr("etcd has lost the group's state"));
  world.force(b);
  EXPECT_EQ(agreed_list(), "['0']");
}

}  // namespace
}  // namespace millrace::test
