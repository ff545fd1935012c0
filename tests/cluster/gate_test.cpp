#include "tests/cluster/world_test.h"

namespace millrace::test {
namespace {

using GroupGate = FormedGroupTest;

TEST_F(GroupGate, NothingShowsAWriteBeforeEveryMemberHasIt) {
  Client worker = begin(a, "BLPOP jobs 0");
  Client subscriber = begin(a, "SUBSCRIBE news");
  Client far_subscriber = begin(b, "SUBSCRIBE news");
  subscriber.receive();
  far_subscriber.receive();
  c.pause();
  Client producer = begin(a, "RPUSH jobs j\r\nRPUSH q 1\r\nPUBLISH news n");
  Client reader = begin(a, "LLEN q");
  Client far_reader = begin(b, "LLEN q");
  world.run_for(1s);
  for (Client* client : {&worker, &subscriber, &far_subscriber, &producer, &reader, &far_reader}) {
    EXPECT_EQ(client->receive(), "");
  }
  for (const Machine* machine : {&a, &b}) {
    EXPECT_EQ(run(*machine, "PING"), "+PONG");
    EXPECT_THAT(run(*machine, "INFO replication"), HasSubstr("role:"));
  }

  c.resume();
  world.run_for(10ms);
  EXPECT_EQ(producer.receive(), "1 | 2 | 1");
  EXPECT_EQ(worker.receive(), "['jobs', 'j']");
  EXPECT_EQ(subscriber.receive(), "['message', 'news', 'n']");
  EXPECT_EQ(far_subscriber.receive(), "['message', 'news', 'n']");
  EXPECT_EQ(reader.receive(), "2");
  EXPECT_EQ(far_reader.receive(), "2");
}

TEST_F(GroupGate, AReplyWaitsForTheSyncOnEachNode) {
  for (Machine& slow : world.machines) {
    slow.delay_next_sync(500ms);
    const Instant start = world.now();
    EXPECT_EQ(run(a, "SET k v"), "+OK");
    EXPECT_GE(world.now() - start, 500ms) << slow.address();
  }
}

TEST_F(GroupGate, AWriteOutlastsALossOfPowerAtTheInstantOfItsReply) {
  EXPECT_EQ(run(a, "RPUSH q 1"), "2");
  for (Machine& machine : world.machines) machine.crash(Ending::power_loss);
  b.start();
  c.start();
  EXPECT_EQ(agreed_list(), "['0', '1']");
}

TEST_F(GroupGate, RepliesKeepTheirOrder) {
  c.pause();
  Client client = begin(a, "RPUSH q 1");
  client.send("PING");
  world.run_for(100ms);
  EXPECT_EQ(client.receive(), "");
  c.resume();
  world.run_for(10ms);
  EXPECT_EQ(client.receive(), "2 | +PONG");
}

TEST_F(GroupGate, ANodeThatIsAloneRefusesWritesAndServesReads) {
  b.crash();
  await_in_sync("ac");
  c.crash();
  await(a, Phase::stalled);
  EXPECT_THAT(run(a, "RPUSH q 1"), StartsWith("-NOREPLICAS"));
  EXPECT_EQ(run(a, "LLEN q"), "1");
  EXPECT_EQ(in_sync(), "ac");
  b.start();
  EXPECT_EQ(agreed_list(), "['0']");
  EXPECT_EQ(run(*world.leader_of(group), "RPUSH q 1"), "2");
}

TEST_F(GroupGate, NoSnapshotHoldsWhatIsNotCommitted) {
  c.pause();
  Client producer = begin(a, "RPUSH q 1");
  for (Machine* machine : {&a, &b}) {
    EXPECT_THAT(run(*machine, "SAVE"), StartsWith("-ERR the latest writes"));
    EXPECT_THAT(run(*machine, "BGSAVE"), StartsWith("+"));
    world.run_for(400ms);
    EXPECT_FALSE(has_file(*machine, "index-"));
  }
  c.resume();
  await([&] { return has_file(a, "index-") && has_file(b, "index-"); });
}

TEST_F(GroupGate, AnIdleGroupRests) {
  const uint64_t before = a.turns + b.turns + c.turns;
  const uint64_t position = a.status().position;
  world.run_for(10s);
  EXPECT_LT(a.turns + b.turns + c.turns - before, 3 * 10 * 50);
  EXPECT_EQ(a.status().position, position);
}

}  // namespace
}  // namespace millrace::test
