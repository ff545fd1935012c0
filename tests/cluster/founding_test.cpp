#include "tests/cluster/world_test.h"

namespace millrace::test {
namespace {

using Founding = GroupTest;

TEST_F(Founding, OneNodeWaitsForASecond) {
  a.start();
  world.run_for(5s);
  EXPECT_EQ(a.status().trouble, "The group waits for a second node");
  EXPECT_EQ(run(a, "PING"), "+PONG");
  EXPECT_THAT(run(a, "RPUSH q 1"), StartsWith("-MASTERDOWN"));
  b.start();
  settle();
  EXPECT_EQ(run(*world.leader_of(group), "RPUSH q 1"), "1");
  c.start();
  EXPECT_EQ(agreed_list(), "['1']");
  EXPECT_EQ(in_sync(), "abc");
}

TEST_F(Founding, TheNodeWithDataFounds) {
  give_data(c, "RPUSH q 0");
  for (Machine& machine : world.machines) machine.start();
  EXPECT_EQ(agreed_list(), "['0']");
  EXPECT_EQ(world.leader_of(group), &c);
}

TEST_F(Founding, EmptyNodesWaitForOneThatIsStillLoading) {
  give_data(c, "RPUSH q 0");
  c.delay_next_sync(2s);
  for (Machine& machine : world.machines) machine.start();
  EXPECT_EQ(agreed_list(), "['0']");
}

TEST_F(Founding, ANodeWithOtherDataHaltsAndKeepsIt) {
  form();
  Machine& stranger = world.add_machine("d:1", group);
  give_data(stranger, "SET mine 1");
  stranger.start();
  await(stranger, Phase::halted);
  EXPECT_THAT(stranger.status().trouble, HasSubstr("no history in common"));
  EXPECT_EQ(run(a, "RPUSH q 1"), "2");
  EXPECT_EQ(in_sync(), "abc");
  stranger.settings.group.clear();
  restart(stranger);
  EXPECT_EQ(run(stranger, "GET mine"), "'1'");
}

TEST_F(Founding, ANodeThatAnnouncesTheLeadersAddressSaysSo) {
  form();
  Machine& twin = world.add_machine("d:1", group);
  twin.settings.announce_address = a.address();
  twin.start();
  world.run_for(1s);
  EXPECT_THAT(twin.status().trouble, HasSubstr("--announce-address"));
  EXPECT_EQ(run(a, "RPUSH q 1"), "2");
}

TEST_F(Founding, AMembersFolderIsRefusedOutsideItsGroup) {
  form();
  for (const View other : {"", "h"}) {
    c.settings.group = other;
    restart(c);
    EXPECT_FALSE(c.is_up());
    EXPECT_THAT(std::exchange(c.last_words, {}), HasSubstr("holds data of the group g"));
  }
}

TEST_F(Founding, GroupsShareAnEtcd) {
  form();
  world.add_machine("d:1", "g2").start();
  world.add_machine("e:1", "g2").start();
  await([&] { return world.is_settled("g2"); });
  EXPECT_EQ(run(*world.leader_of("g2"), "RPUSH q 1"), "1");
  EXPECT_EQ(run(a, "LRANGE q 0 -1"), "['0']");
  EXPECT_EQ(in_sync(), "abc");
}

}  // namespace
}  // namespace millrace::test
