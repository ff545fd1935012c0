#include "tests/cluster/world_test.h"

namespace millrace::test {
namespace {

using Followers = FormedGroupTest;

TEST_F(Followers, RefuseWritesOfEveryKind) {
  for (const View request : {"SET k v", "BLPOP q 0", "EVAL \"return redis.call('lpop', 'q')\" 0"}) {
    EXPECT_THAT(run(b, request), HasSubstr("READONLY")) << request;
  }
  EXPECT_EQ(agreed_list(), "['0']");
}

TEST_F(Followers, HideWhatHasExpiredWithoutChangingTheirData) {
  Client leader = world.connect(a);
  leader.run("SET k v PX 500");
  leader.run("HSET h f 1 g 2");
  leader.run("HPEXPIRE h 500 FIELDS 1 f");
  world.run_for(10ms);
  a.pause();
  const uint64_t position = b.status().position;
  world.run_for(600ms);
  EXPECT_EQ(run(b, "GET k"), "nil");
  EXPECT_EQ(run(b, "HGETALL h"), "['g', '2']");
  EXPECT_EQ(b.status().position, position);
  world.clock.wall_step = -600ms;
  EXPECT_EQ(run(b, "GET k"), "'v'");
  EXPECT_EQ(run(b, "HGET h f"), "'1'");
  world.clock.wall_step = {};
  a.resume();
  world.run_for(10ms);
  EXPECT_EQ(agreed_list(), "['0']");
}

TEST_F(Followers, WakeReadersOnceTheEntryIsCommitted) {
  Client reader = begin(b, "XREAD BLOCK 0 STREAMS s 0");
  c.pause();
  Client producer = begin(a, "XADD s 1-0 f v");
  world.run_for(500ms);
  EXPECT_EQ(reader.receive(), "");
  c.resume();
  EXPECT_EQ(reader.await(), "[['s', [['1-0', ['f', 'v']]]]]");
}

TEST_F(Followers, RingNoAlarms) {
  run(a, "QDELAY later m IN 100 RPUSH q 1");
  settle();
  a.pause();
  world.run_for(800ms);
  EXPECT_EQ(run(b, "LLEN q"), "1");
  a.resume();
  world.run_for(10ms);
  EXPECT_EQ(agreed_list(), "['0', '1']");
}

TEST_F(Followers, GetMessagesInOrderAndAfterTheWritesBeforeThem) {
  Client subscriber = world.connect(b);
  subscriber.run("HELLO 3");
  subscriber.run("SUBSCRIBE news");
  subscriber.run("SSUBSCRIBE shard");
  Client publisher = world.connect(a);
  for (int i = 1; i <= 10; ++i) {
    publisher.send(fmt::format("RPUSH q {0}\r\nPUBLISH news {0}", i));
    EXPECT_EQ(subscriber.await(), fmt::format(">['message', 'news', '{}']", i));
    EXPECT_EQ(subscriber.run("LINDEX q -1"), fmt::format("'{}'", i));
  }
  publisher.send("PUBLISH news x\r\nSPUBLISH shard y");
  world.run_for(10ms);
  EXPECT_EQ(subscriber.receive(), ">['message', 'news', 'x'] | >['smessage', 'shard', 'y']");
}

TEST_F(Followers, CompileLibrariesOfFunctions) {
  constexpr View library =
      "#!lua name=lib\nredis.register_function{function_name='f', callback=function() return 7 end, "
      "flags={'no-writes'}}";
  EXPECT_EQ(world.connect(a).ask({"FUNCTION", "LOAD", library}).text, "lib");
  EXPECT_EQ(run(b, "FCALL_RO f 0"), "7");
  compact(a);
  Machine& d = world.add_machine("d:1", group);
  d.start();
  settle();
  hand_over(a, d);
  EXPECT_EQ(run(d, "FCALL f 0"), "7");
  EXPECT_EQ(run(d, "FUNCTION DELETE lib"), "+OK");
  settle();
  EXPECT_THAT(run(b, "FCALL_RO f 0"), StartsWith("-ERR Function not found"));
}

using NewLeader = FormedGroupTest;

TEST_F(NewLeader, StartsLeasesAgainInFull) {
  for (const View request : {"XGROUP CREATE s g 0 MKSTREAM", "QPOLICY s g LEASE 1000", "XADD s 1-0 f v"})
    run(a, request);
  constexpr View read = "XREADGROUP GROUP g worker STREAMS s >";
  EXPECT_THAT(run(a, read), HasSubstr("1-0"));
  for (const auto& [from, to] : {std::pair{&a, &b}, {&b, &a}}) {
    world.run_for(800ms);
    hand_over(*from, *to);
  }
  world.run_for(900ms);
  EXPECT_EQ(run(a, read), "*nil");
  world.run_for(200ms);
  EXPECT_THAT(run(a, read), HasSubstr("1-0"));
}

TEST_F(NewLeader, HoldsMessagesForChannelsFiveSeconds) {
  world.run_for(5s);
  run(a, "QDELAY later m IN 500 PUBLISH news 1");
  hand_over(a, b);
  Client subscriber = world.connect(b);
  subscriber.run("SUBSCRIBE news");
  world.run_for(4900ms);
  EXPECT_EQ(subscriber.receive(), "");
  world.run_for(200ms);
  EXPECT_EQ(subscriber.receive(), "['message', 'news', '1']");
}

TEST_F(NewLeader, FiresAMessageThatOnlyTheOldOneHadFired) {
  run(a, "QDELAY later m IN 100 RPUSH q 1");
  world.isolate(a);
  await_leader_other_than(a);
  world.network.heal();
  EXPECT_EQ(agreed_list(), "['0', '1']");
}

TEST_F(NewLeader, DoesNotFireAgainAMessageThatItHasInItsLog) {
  run(a, "QDELAY later m IN 100 RPUSH q 1");
  world.network.block(a.address(), c.address());
  world.run_for(200ms);
  a.crash(Ending::power_loss);
  await_leader_other_than(a);
  world.run_for(1s);
  EXPECT_EQ(agreed_list(), "['0', '1']");
}

TEST_F(NewLeader, LinesHeldMessagesUpAgain) {
  run(a, "QLIMIT q MAXLEN 1");
  for (const View message : {"1", "2", "3"}) run(a, fmt::format("QDELAY set{0} m IN 1 RPUSH q {0}", message));
  world.run_for(10ms);
  EXPECT_EQ(run(a, "LPOP q"), "'0'");
  hand_over(a, b);
  EXPECT_EQ(run(b, "BLPOP q 5"), "['q', '1']");
  settle();
  hand_over(b, a);
  EXPECT_EQ(run(a, "BLPOP q 5"), "['q', '2']");
  EXPECT_EQ(run(a, "BLPOP q 5"), "['q', '3']");
}

}  // namespace
}  // namespace millrace::test
