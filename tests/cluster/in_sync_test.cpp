#include "tests/cluster/world_test.h"

namespace millrace::test {
namespace {

class InSyncSet : public FormedGroupTest {
 protected:
  using enum sim::Etcd::Fate;

  // The proposal to take it back is neither made nor refused, and then it is gone again.
  void leave_growth_by_c_in_doubt() {
    c.crash();
    await_in_sync("ab");
    give_proposals(held);
    c.start();
    await([&] { return world.etcd.held_proposals() > 0; });
    c.crash();
  }
};

TEST_F(InSyncSet, ADeadFollowerLeavesAtOnceAndComesBack) {
  c.crash();
  const Instant start = world.now();
  EXPECT_EQ(run(a, "RPUSH q 1"), "2");
  EXPECT_LT(world.now() - start, 100ms);
  EXPECT_EQ(in_sync(), "ab");
  c.start();
  EXPECT_EQ(agreed_list(), "['0', '1']");
  EXPECT_EQ(in_sync(), "abc");
  EXPECT_EQ(epoch(), 1);
}

TEST_F(InSyncSet, ASilentFollowerLeavesAfterAWhile) {
  c.pause();
  const Instant start = world.now();
  EXPECT_EQ(run(a, "RPUSH q 1"), "2");
  EXPECT_LT(world.now() - start, 2s);
  EXPECT_EQ(in_sync(), "ab");
}

// Each link carries 2.5 MiB a second, so the leader takes in eight times what it can pass on.
TEST_F(InSyncSet, ProducersThatOutrunTheFollowersAreSlowedAndNotCutOff) {
  world.network.least_delay = world.network.most_delay = 100ms;
  std::list<Client> producers;
  while (producers.size() < 8) producers.push_back(world.connect(a));
  const Bytes value(128 * kib, 'v');
  constexpr int writes = 24;
  for (Client& producer : producers) {
    for (int i = 0; i < writes; ++i) producer.send({"SET", "k", value});
  }
  for (Client& producer : producers) {
    for (int i = 0; i < writes; ++i) {
      std::optional<Resp> reply;
      await([&] { return reply || (reply = producer.take_reply()) || producer.is_closed(); });
      ASSERT_TRUE(reply);
      ASSERT_EQ(reply->text, "OK");
    }
  }
  EXPECT_EQ(epoch(), 1);
  EXPECT_LT(a.host().largest_backlog, 14 * mib);
}

TEST_F(InSyncSet, OneWriteMayTakeLongToCrossTheNetwork) {
  world.network.least_delay = world.network.most_delay = 100ms;
  Client producer = world.connect(a);
  const uint64_t before = a.status().position;
  producer.send({"SET", "k", Bytes(12 * mib, 'v')});
  await([&] { return a.status().position > before; });
  EXPECT_EQ(producer.await(), "+OK");
}

TEST_F(InSyncSet, AMemberIsAwaitedUntilItsRemovalIsKnown) {
  give_proposals(held);
  c.crash();
  Client producer = begin(a, "RPUSH q 1");
  world.run_for(1500ms);
  EXPECT_EQ(producer.receive(), "");
  EXPECT_EQ(world.etcd.land_held_proposals(), 1);
  EXPECT_EQ(producer.await(), "2");
}

TEST_F(InSyncSet, ARemovalWhoseAnswerIsLostIsTriedAgain) {
  world.etcd.stale_hosts = {a.address()};
  give_proposals(unanswered);
  c.crash();
  Client producer = begin(a, "RPUSH q 1");
  EXPECT_EQ(in_sync(), "ab");
  EXPECT_EQ(producer.receive(), "");
  give_proposals(answered);
  EXPECT_EQ(producer.await(), "2");
}

TEST_F(InSyncSet, ANodeThatMayYetBeAddedIsAwaited) {
  leave_growth_by_c_in_doubt();
  give_proposals(lost);
  Client producer = begin(a, "RPUSH q 1");
  world.run_for(1500ms);
  EXPECT_EQ(producer.receive(), "");
  EXPECT_EQ(world.etcd.land_held_proposals(), 1);
  EXPECT_EQ(in_sync(), "abc");
}

TEST_F(InSyncSet, AnotherChangeSettlesOneThatIsInDoubt) {
  leave_growth_by_c_in_doubt();
  give_proposals(answered);
  EXPECT_EQ(run(a, "RPUSH q 1"), "2");
  EXPECT_EQ(world.etcd.land_held_proposals(), 0);
  EXPECT_EQ(in_sync(), "ab");
}

TEST_F(InSyncSet, AHealthyGroupGoesOnWithoutEtcd) {
  world.etcd.set_up(false);
  world.run_for(20s);
  EXPECT_FALSE(a.status().reaches_etcd);
  EXPECT_EQ(run(a, "RPUSH q 1"), "2");
  restart(c);
  await(c, Phase::following);
  EXPECT_EQ(run(a, "RPUSH q 2"), "3");
  world.etcd.set_up(true);
  EXPECT_EQ(agreed_list(), "['0', '1', '2']");
  EXPECT_EQ(epoch(), 1);
}

TEST_F(InSyncSet, WithoutEtcdASecondFailureStopsWrites) {
  world.etcd.set_up(false);
  c.crash();
  EXPECT_EQ(run(a, "RPUSH q 1"), Client::closed);
  EXPECT_THAT(a.status().trouble, HasSubstr("Waiting for c:1, or for etcd"));
  EXPECT_THAT(run(a, "RPUSH q 2"), StartsWith("-NOREPLICAS"));
  world.etcd.set_up(true);
  EXPECT_EQ(agreed_list(), "['0', '1']");
}

TEST_F(InSyncSet, LeasesThatLapseChangeNothing) {
  world.etcd.end_leases();
  world.run_for(5s);
  EXPECT_EQ(run(a, "RPUSH q 1"), "2");
  EXPECT_EQ(epoch(), 1);
}

TEST_F(InSyncSet, AFollowerWithAFullDiskLeavesAndComesBack) {
  c.disk.capacity = 0;
  fill(a, 512 * kib);
  EXPECT_EQ(in_sync(), "ab");
  c.disk.capacity = gib;
  EXPECT_EQ(agreed_list(), "['0']");
}

TEST_F(InSyncSet, ALeaderWithAFullDiskRefusesProducersAndServesConsumers) {
  a.disk.capacity = a.disk.total_size();
  Client producer = world.connect(a);
  size_t taken = 0;
  Resp reply;
  while ((reply = producer.ask({"RPUSH", "bulk", Bytes(4 * kib, 'x')})).marker == ':') ++taken;
  EXPECT_THAT(reply.text, HasSubstr("disk"));
  EXPECT_EQ(run(a, "LPOP q"), "'0'");
  a.disk.capacity = gib;
  EXPECT_EQ(agreed_list(), "[]");
  EXPECT_EQ(run(b, "LLEN bulk"), std::to_string(taken));
}

}  // namespace
}  // namespace millrace::test
