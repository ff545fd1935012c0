#include "server/broker.h"
#include "tests/shards/shard_test.h"

namespace millrace::test {
namespace {

class TroubledMove : public ShardTest {
 protected:
  void SetUp() override {
    ShardTest::SetUp();
    run(a, "RPUSH {foo}jobs 1");
  }

  void expect_rollback(View reason, Place place = Place::current()) {
    EXPECT_THAT(finish_move(place), HasSubstr(reason));
    expect_jobs_only_in(group, "['1']", place);
    EXPECT_EQ(move("12182", place), "");
    expect_jobs_only_in(other_group, "['1']", place);
  }
  void add_keys(View prefix, int count) {
    Bytes request = "MSET";
    for (int i = 0; i < count; ++i) request += fmt::format(" {{foo}}{}{} v", prefix, i);
    run_all(a, {request});
  }
  void lose_map() {
    using cluster::ClusterRecords;
    world.etcd.apply(ClusterRecords::prefix, {{}, {{ClusterRecords::map_key(cluster_name), std::nullopt}}});
    world.run_for(100ms);
  }
  Bytes claims_of(const Machine& machine) {
    return world.records_of(machine.settings.group).nodes.at(sim::member_id_of(machine)).claims;
  }
};

TEST_F(TroubledMove, IsRolledBackIfTheSourcesLeaderFails) {
  hold_move_at(Stage::change);
  give_proposals(sim::Etcd::Fate::answered);
  restart(a, Ending::power_loss);
  expect_rollback("the source changed its leader");
  EXPECT_EQ(world.etcd.land_held_proposals(), 0);
}

TEST_F(TroubledMove, FinishesIfTheChangeOfAFailedLeaderLandsLate) {
  hold_move_at(Stage::change);
  // The next leader's claim gets through, and its rollback does not.
  world.etcd.choose_fate = [this, old = epoch()](const sim::Host& /*host*/) {
    return epoch() == old ? sim::Etcd::Fate::answered : sim::Etcd::Fate::lost;
  };
  restart(a);
  settle();
  EXPECT_EQ(run(leader(group), "RPUSH {foo}jobs lost"), try_again);
  EXPECT_EQ(world.etcd.land_held_proposals(), 1);
  EXPECT_EQ(finish_move(), "");
  expect_jobs_only_in(other_group, "['1']");
}

TEST_F(TroubledMove, IsRolledBackIfTheSourceHandsOver) {
  hold_move_at(Stage::log);
  hand_over(a, b);
  expect_rollback("an earlier attempt was interrupted");
}

TEST_F(TroubledMove, IsRolledBackIfTheTargetsLeaderFails) {
  hold_move_at(Stage::log);
  restart(d);
  expect_rollback("has broken");
}

TEST_F(TroubledMove, FinishesIfTheTargetsLeaderFailsOnceItHasEverything) {
  hold_move_at(Stage::change);
  d.crash(Ending::power_loss);
  EXPECT_EQ(finish_move(), "");
  expect_jobs_only_in(other_group, "['1']");
}

TEST_F(TroubledMove, IsRolledBackIfTheLinkBreaks) {
  hold_move_at(Stage::log);
  world.network.reset(a.address(), d.address());
  expect_rollback("has broken");
}

TEST_F(TroubledMove, IsRolledBackIfTheTargetFallsSilent) {
  hold_move_at(Stage::log);
  world.run_for(11s);
  expect_rollback("the target is too slow");
}

TEST_F(TroubledMove, AppliesNothingMoreOnceItIsRolledBack) {
  add_keys("early", 3000);
  hold_move_at(Stage::log);
  world.network.block(a.address(), d.address());
  add_keys("late", 100);
  world.write_map(cluster_name, map().with_move_undone("called off"));
  ASSERT_TRUE(world.run_until([&] { return stored_in_slot(d) < 3000; }, 1s, 10us));
  expect_rollback("called off");
}

TEST_F(TroubledMove, IsRolledBackIfTheTargetIsFlushed) {
  hold_move_at(Stage::log);
  run(d, "FLUSHALL");
  expect_rollback("the target was flushed");
}

TEST_F(TroubledMove, IsRolledBackIfTheSourceIsFlushed) {
  hold_move_at(Stage::log);
  run_all(a, {"FLUSHALL", "RPUSH {foo}jobs 1"});
  expect_rollback("the source was flushed");
}

TEST_F(TroubledMove, IsRolledBackIfTheTargetIsShortOfDiskSpace) {
  add_ballast(8);
  d.disk.capacity = d.disk.total_size() + mib;
  world.run_for(1s);
  EXPECT_EQ(move(), "the target is short of disk space");
  expect_jobs_only_in(group, "['1']");
}

TEST_F(TroubledMove, IsRolledBackIfTheTargetIsShortOfMemory) {
  run(d, "EVAL \"return 1\" 0");  // Of all that cannot spill, this world counts only the memory of Lua.
  limit_memory(d, 1);
  EXPECT_EQ(move(), "the target is short of memory");
  expect_jobs_only_in(group, "['1']");
}

TEST_F(TroubledMove, DeletesNothingOfATargetThatHasKeysInTheSlot) {
  const auto give_slot_to = [&](const Bytes& owner) {
    cluster::SlotMap next = map().with_move_undone({});
    for (auto& [name, slots] : next.groups) slots[12182] = name == owner;
    write(next);
  };
  give_slot_to("h");
  run(d, "SET foo stray");
  give_slot_to("g");
  EXPECT_EQ(move(), "the target already has keys in slot 12182");
  EXPECT_EQ(run(a, "LLEN {foo}jobs"), "1");
  EXPECT_EQ(stored_in_slot(d), 1);
  EXPECT_EQ(claims_of(d), "12182");
}

TEST_F(TroubledMove, StaysOpenWhileEtcdIsLostDuringTheChange) {
  hold_move_at(Stage::change);
  world.etcd.set_up(false);
  EXPECT_EQ(run(a, "RPUSH {foo}jobs lost"), try_again);
  world.run_for(5s);
  EXPECT_EQ(run(a, "LLEN {foo}jobs"), try_again);
  EXPECT_EQ(run(d, "LLEN {foo}jobs"), moved_to_a);
  EXPECT_EQ(run(a, "RPUSH q 1"), "2");
  world.etcd.set_up(true);
  EXPECT_EQ(finish_move(), "");
  expect_jobs_only_in(other_group, "['1']");
}

TEST_F(TroubledMove, KeepsNoLogWhileItStaysOpen) {
  a.settings.history_size = 0;
  a.with_broker([&](server::Broker& broker) { broker.reconfigure(a.settings); });
  hold_move_at(Stage::change);
  world.etcd.set_up(false);
  for (int i = 0; i < 3; ++i) {
    run_all(a, {"RPUSH q 1"});
    world.run_for(200ms);
    compact(a);
  }
  EXPECT_LE(persistence::Manifest::read(a.disk).history.size(), 1);
}

TEST_F(TroubledMove, ServesTheSlotAgainIfEtcdIsLostBeforeTheChange) {
  hold_move_at(Stage::log);
  world.etcd.set_up(false);
  world.run_for(3s);
  world.network.heal();
  world.run_for(100ms);
  EXPECT_EQ(run(a, "LLEN {foo}jobs"), "1");
  world.etcd.set_up(true);
  expect_rollback("etcd could not be reached");
}

TEST_F(TroubledMove, DoesNotChangeTheOwnerBeforeBothGroupsHaveCommitted) {
  for (Machine* follower : {&c, &f}) {
    const Bytes owner{map().owner_of(12182)};
    follower->pause();
    begin_move();
    world.run_for(500ms);
    EXPECT_EQ(map().owner_of(12182), owner);
    follower->resume();
    EXPECT_EQ(finish_move(), "");
    EXPECT_EQ(move(), "");
  }
}

using LostMap = TroubledMove;

TEST_F(LostMap, LeavesShardsServingAndSayingWhatTheyHave) {
  lose_map();
  EXPECT_EQ(run(a, "RPUSH {foo}jobs 2"), "2");
  EXPECT_EQ(run(d, "GET foo"), moved_to_a);
  EXPECT_EQ(claims_of(a), "8192-16383");
  EXPECT_EQ(claims_of(d), "0-8191");
}

TEST_F(LostMap, DeletesNothingIfItIsMadeAgainWithOtherOwners) {
  hold_move_at(Stage::change);
  lose_map();
  cluster::SlotMap remade = halves();
  remade.token = 8;
  std::swap(remade.groups["g"], remade.groups["h"]);
  write(remade);
  finish_move();
  EXPECT_EQ(run(a, "DBSIZE"), "2");
  EXPECT_EQ(run(d, "DBSIZE"), "2");
  EXPECT_EQ(claims_of(a), "11958,12182");
}

TEST_F(LostMap, DropsWhatHadPartlyArrivedAndTakesNoNewMoveForTheOld) {
  hold_move_at(Stage::log);
  lose_map();
  cluster::SlotMap remade = halves();
  remade.token = 8;
  write(remade);
  expect_rollback("");
}

TEST_F(LostMap, DoesNotLeaveHalfASlotWithItsLastOwner) {
  add_keys("key", 3000);
  hold_move_at(Stage::change);
  world.etcd.most_delay = 1us;
  world.etcd.land_held_proposals();
  ASSERT_TRUE(world.run_until([&] { return stored_in_slot(a) < 3000; }, 1s, 10us));
  lose_map();
  EXPECT_EQ(stored_in_slot(a), 0);
  EXPECT_EQ(claims_of(a), "8192-12181,12183-16383");
}

TEST_F(LostMap, IsNotReplacedByAnOlderOne) {
  move();
  write(halves());
  EXPECT_EQ(run(a, "LLEN {foo}jobs"), moved_to_d);
  EXPECT_EQ(run(d, "LLEN {foo}jobs"), "1");
  for (Machine& machine : world.machines) restart(machine);
  settle_shards();
  world.run_for(100ms);
  EXPECT_EQ(stored_in_slot(d), 1);
}

class GrowingGroup : public ShardTest {
 protected:
  void SetUp() override {
    form();
    await([&] { return world.is_settled(other_group); });
  }

  /// The leader goes last. Then g has all the slots.
  void become_cluster() {
    for (Machine* machine : {&d, &e, &f, &b, &c, &a}) {
      machine->stop();
      await([&] { return !machine->is_up(); });
      machine->settings.cluster = cluster_name;
      machine->start();
      settle_shards();
    }
    EXPECT_EQ(run(leader(group), "LLEN q"), "-CLUSTERDOWN Hash slot not served");
    write({.token = 7, .version = 1, .groups = {{"g", SlotSet{}.set()}, {"h", {}}}});
  }
};

TEST_F(GrowingGroup, BecomesAClusterWithItsData) {
  run_all(a, {"RPUSH {foo}jobs 1", "QLIMIT {foo}jobs MAXLEN 1"});
  compact(a);
  become_cluster();
  EXPECT_EQ(run(leader(group), "LLEN q"), "1");
  EXPECT_EQ(move("12000-16383"), "");
  EXPECT_THAT(run(leader(other_group), "RPUSH {foo}jobs 2"), StartsWith("-QFULL"));
  expect_jobs_only_in(other_group, "['1']");
}

TEST_F(GrowingGroup, HoldsAnOldMessageUntilItsTargetIsOnItsShardAgain) {
  run(a, "QDELAY later m IN 20000 RPUSH {foo}jobs 1");
  become_cluster();
  move();
  world.run_for(20s);
  EXPECT_THAT(run(leader(group), "QINFO later MEMBER m"), HasSubstr("another shard"));
  move();
  expect_jobs_only_in(group, "['1']");
}

}  // namespace
}  // namespace millrace::test
