#include "tests/shards/shard_test.h"

namespace millrace::test {
namespace {

TEST(HashSlots, AreThoseOfRedisCluster) {
  EXPECT_EQ(hash_slot_of("123456789"), 0x31c3);  // The check value of CRC-16/XMODEM.
  for (const auto& [key, slot] : {std::pair{"", 0}, {"q", 11958}, {"foo", 12182}, {"bar", 5061}, {"hello", 866}}) {
    EXPECT_EQ(hash_slot_of(key), slot) << key;
  }
}

TEST(HashSlots, GoByTheFirstTagUnlessItIsEmpty) {
  for (const View key : {"{foo}", "x{foo}y", "{foo}{bar}", "}{foo}}"}) EXPECT_EQ(hash_slot_of(key), 12182) << key;
  EXPECT_EQ(hash_slot_of("x{{foo}}"), hash_slot_of("{foo"));
  for (const View key : {"{}{foo}", "{foo", "foo}"}) EXPECT_NE(hash_slot_of(key), 12182) << key;
}

using Redirection = ShardTest;

TEST_F(Redirection, NamesTheOwnersLeader) {
  for (const View request :
       {"SET foo v", "GET foo", "BLPOP foo 0", "XREAD STREAMS foo 0", "QINFO foo", "EVAL \"return 1\" 1 foo"}) {
    for (const Machine* machine : {&b, &d, &e}) EXPECT_EQ(run(*machine, request), moved_to_a) << request;
  }
  for (const View request : {"WATCH foo", "SSUBSCRIBE foo", "SPUBLISH foo m"}) EXPECT_EQ(run(d, request), moved_to_a);
  hand_over(a, b);
  world.run_for(10ms);
  EXPECT_EQ(run(d, "GET foo"), "-MOVED 12182 b:1");
}

TEST_F(Redirection, LetsAFollowerReadItsOwnSlotsForAClientThatAsks) {
  run(a, "SET foo v");
  Client reader = read_from(b);
  EXPECT_EQ(reader.run("GET foo"), "'v'");
  EXPECT_EQ(reader.run("SET foo w"), moved_to_a);
  EXPECT_EQ(reader.run("GET bar"), "-MOVED 5061 d:1");
  reader.run("MULTI");
  reader.run("GET foo");
  EXPECT_EQ(reader.run("EXEC"), "['v']");
  EXPECT_EQ(reader.run("READWRITE"), "+OK");
  EXPECT_EQ(reader.run("GET foo"), moved_to_a);
}

TEST_F(Redirection, RefusesKeysOfTwoSlotsEvenOnOneShard) {
  for (const View request : {"MSET foo 1 q 2", "DEL foo q", "BLPOP foo q 0", "BLMOVE q foo LEFT LEFT 0", "RENAME q foo",
                             "XREAD STREAMS foo q 0 0", "ZUNIONSTORE foo 1 q", "WATCH foo q", "SSUBSCRIBE foo q",
                             "EVAL \"return 1\" 2 foo q", "COPY q foo", "QREDRIVE foo g q"}) {
    EXPECT_EQ(run(a, request), cross_slot) << request;
  }
  EXPECT_EQ(run(a, "MSET foo 1 {foo}x 2"), "+OK");
}

TEST_F(Redirection, RefusesTargetsAndDeadLettersInAnotherSlot) {
  run(a, "XGROUP CREATE foo g 0 MKSTREAM");
  for (const View request : {"QDELAY {foo}later m IN 1 RPUSH q 1", "QDELAY {foo}later m IN 1 XADD bar * f v",
                             "QDELAY {foo}later m IN 1 SPUBLISH q 1", "QPOLICY foo g MAXDELIVERIES 1 DEAD q"}) {
    EXPECT_EQ(run(a, request), cross_slot) << request;
    EXPECT_THAT(run(a, fmt::format("EVAL \"return redis.call(unpack(ARGV))\" 1 foo {}", request)),
                HasSubstr("hash to the same slot"))
        << request;
  }
  run_all(a, {"QDELAY {foo}later m IN 1 PUBLISH q 1", "QDELAY {foo}later m IN 1 SPUBLISH foo 1",
              "QPOLICY foo g MAXDELIVERIES 1 DEAD {foo}dead"});
}

TEST_F(Redirection, ChecksTheSlotsOfARestoredValueAgain) {
  run_all(a, {"QDELAY {foo}later m IN 60000 RPUSH {foo}jobs 1", "XGROUP CREATE {foo}s g 0 MKSTREAM",
              "QPOLICY {foo}s g MAXDELIVERIES 1 DEAD {foo}dead"});
  Client client = world.connect(a);
  for (const View key : {"{foo}later", "{foo}s"}) {
    const Bytes payload = client.ask({"DUMP", key}).text;
    EXPECT_EQ(client.ask({"RESTORE", "{q}copy", "0", payload}).render(), cross_slot) << key;
    EXPECT_EQ(client.ask({"RESTORE", "{foo}copy", "0", payload, "REPLACE"}).render(), "+OK") << key;
  }
}

TEST_F(Redirection, KeepsAScriptToOneSlot) {
  const auto eval = [&](View body, View keys) { return run(a, fmt::format("EVAL \"{}\" {}", body, keys)); };
  EXPECT_EQ(eval("return redis.call('RPUSH', '{foo}undeclared', 1)", "1 foo"), "1");
  EXPECT_THAT(eval("return redis.call('RPUSH', 'q', 1)", "1 foo"), HasSubstr("do not hash to the same slot"));
  EXPECT_EQ(eval("return redis.call('LLEN', 'q')", "0"), "1");
  EXPECT_THAT(eval("redis.call('LLEN', 'q') redis.call('GET', 'foo')", "0"), HasSubstr("do not hash to the same slot"));
  EXPECT_THAT(eval("return redis.call('LLEN', 'bar')", "0"), HasSubstr("non local key"));
  hold_move_at(Stage::change);
  EXPECT_THAT(eval("return redis.call('SET', 'foo', 1)", "0"), HasSubstr("non local key"));
}

TEST_F(Redirection, SaysThatTheClusterIsDownForASlotWithNoOwnerOrNoLeader) {
  cluster::SlotMap next = map().with_move_undone({});
  next.groups["h"].reset(5061).reset(866);
  next.groups["absent"].set(866);
  write(next);
  EXPECT_EQ(run(d, "LLEN bar"), "-CLUSTERDOWN Hash slot not served");
  EXPECT_EQ(run(a, "GET hello"), "-CLUSTERDOWN The cluster is down");
  EXPECT_EQ(run(a, "LLEN q"), "1");
}

using ShardedTransactions = ShardTest;

TEST_F(ShardedTransactions, AreRefusedAsAWholeForAnotherShardsKeyOrForTwoSlots) {
  EXPECT_THAT(begin(a, "MULTI\r\nRPUSH q 1\r\nSET bar 1\r\nEXEC").receive(),
              StartsWith("+OK | +QUEUED | -MOVED 5061 d:1 | -EXECABORT"));
  EXPECT_EQ(begin(a, "MULTI\r\nRPUSH q 1\r\nSET foo 1\r\nEXEC\r\nLLEN q").receive(),
            fmt::format("+OK | +QUEUED | +QUEUED | {} | 1", cross_slot));
}

TEST_F(ShardedTransactions, AreRedirectedIfTheSlotHasMovedSinceTheyWereQueued) {
  Client client = begin(a, "MULTI\r\nRPUSH {foo}jobs 1");
  EXPECT_EQ(client.receive(), "+OK | +QUEUED");
  move();
  EXPECT_EQ(client.run("EXEC"), moved_to_d);
  EXPECT_EQ(client.run("LLEN q"), "1");
  expect_jobs_only_in(other_group, "[]");
}

TEST_F(ShardedTransactions, FailIfAWatchedKeyHasMovedAway) {
  Client client = world.connect(a);
  client.run("WATCH foo");
  move();
  run(d, "SET foo changed");
  client.run("MULTI");
  client.run("RPUSH q 1");
  EXPECT_EQ(client.run("EXEC"), "*nil");
}

class Publishing : public ShardTest {
 protected:
  void subscribe_everywhere() {
    for (const Machine& machine : world.machines) {
      subscribers_.push_back(world.connect(machine));
      subscribers_.back().run("SUBSCRIBE news");
      subscribers_.back().run("SSUBSCRIBE foo");
    }
  }
  /// How many messages each machine's subscriber has had since the last call.
  Bytes heard() {
    world.run_for(200ms);
    Bytes counts;
    for (Client& subscriber : subscribers_) {
      char count = '0';
      while (subscriber.take_reply()) ++count;
      counts += count;
    }
    return counts;
  }

 private:
  std::list<Client> subscribers_;
};

TEST_F(Publishing, ReachesEveryNodeOnceFromAnyNode) {
  subscribe_everywhere();
  for (const Machine& machine : world.machines) {
    EXPECT_EQ(run(machine, "PUBLISH news m"), "1");
    EXPECT_EQ(heard(), "111111") << machine.address();
  }
  world.run_for(5s);
  run(a, "QDELAY foo m IN 10 PUBLISH news m");
  EXPECT_EQ(heard(), "111111");
}

TEST_F(Publishing, ToAShardChannelStaysInItsShard) {
  subscribe_everywhere();
  EXPECT_EQ(run(a, "SPUBLISH foo m"), "1");
  EXPECT_EQ(heard(), "111000");
}

TEST_F(Publishing, WaitsUntilItsBatchIsCommitted) {
  subscribe_everywhere();
  c.pause();
  const Client publisher = begin(a, "RPUSH q 1\r\nPUBLISH news m");
  EXPECT_EQ(heard(), "000000");
  c.resume();
  EXPECT_EQ(heard(), "111111");
}

TEST_F(Publishing, TellsNoOtherShardOfABatchThatIsNeverCommitted) {
  Client subscriber = world.connect(d);
  subscriber.run("SUBSCRIBE news");
  for (const View other : {"b:1", "c:1", "etcd"}) world.network.partition(a.address(), other);
  const Client publisher = begin(a, "RPUSH q 1\r\nPUBLISH news m");
  await_leader_other_than(a);
  world.network.heal();
  settle_shards();
  EXPECT_EQ(run(leader(group), "RPUSH q 2"), "2");
  world.run_for(1s);
  EXPECT_EQ(subscriber.receive(), "");
}

}  // namespace
}  // namespace millrace::test
