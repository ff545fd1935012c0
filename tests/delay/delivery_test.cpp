#include <fmt/format.h>

#include "broker/engine/engine.h"
#include "tests/support/command_test.h"

namespace millrace::test {
namespace {

class Delivery : public CommandTest {
 protected:
  Bytes list(View key = "q") { return run({"LRANGE", key, "0", "-1"}); }
  Bytes members(View key = "later") { return run({"ZRANGE", key, "0", "-1"}); }
  Bytes schedule_unnamed(View payload) {
    return broker.client().ask({"QDELAY", "later", "*", "AT", "1800000001000", "RPUSH", "q", payload}).text;
  }

  /// Leaves "a" and "b" held, since their target has become a stream.
  void hold_two() {
    run("QDELAY later b IN 20 RPUSH q 2");
    run("QDELAY later a IN 10 RPUSH q 1");
    run("XADD q * f v");
    broker.advance(20ms);
    ASSERT_EQ(members(), "['a', 'b']");
  }
};

TEST_F(Delivery, FiresOnTimeAndNotBefore) {
  TestClient& worker = broker.connect();
  worker.run("BLPOP q 0");
  EXPECT_EQ(run("QDELAY later job IN 100 RPUSH q payload"), "'job'");
  EXPECT_EQ(run("ZSCORE later job"), "'1800000000100'");
  broker.advance(100ms - 1ns);
  EXPECT_EQ(worker.receive(), "");
  broker.advance(1ns);
  EXPECT_EQ(worker.receive(), "['q', 'payload']");
  EXPECT_EQ(run("DBSIZE"), "0");
}

TEST_F(Delivery, PartsOfAMillisecondNeverMakeItEarly) {
  broker.advance(900us);
  run("QDELAY later a IN 1 RPUSH q a");
  run("QDELAY later b IN 1 RPUSH q b");
  run("ZADD later 1800000000002.5 b");
  broker.advance(999us);
  EXPECT_EQ(list(), "[]");
  broker.advance(500us);
  EXPECT_EQ(list(), "['a']");
  broker.advance(601us);
  EXPECT_EQ(list(), "['a', 'b']");
}

TEST_F(Delivery, RunsTheWholeCommandInTheSetsDatabase) {
  run("SELECT 3");
  run({"QDELAY", "later", "a", "AT", "1800000000005", "lpush", "q", "1", "", "3"});
  run("QDELAY later b IN 6 XADD s MAXLEN = 1 * f old");
  run("QDELAY later c IN 7 XADD s MAXLEN 1 * f new");
  broker.advance(7ms);
  EXPECT_EQ(list(), "['3', '', '1']");
  EXPECT_EQ(run("XRANGE s - +"), "[['1800000000007-1', ['f', 'new']]]");
}

TEST_F(Delivery, EqualTimesFireInByteOrderOfIds) {
  using namespace std::string_view_literals;
  const std::array ids{""sv, "a"sv, "a\0"sv, "a\0\0"sv, "a\0\1"sv, "a\1"sv, "ab"sv};
  for (size_t i = ids.size(); i-- > 0;) run({"QDELAY", "later", ids[i], "IN", "1", "RPUSH", "q", std::to_string(i)});
  broker.advance(1ms);
  EXPECT_EQ(list(), "['0', '1', '2', '3', '4', '5', '6']");
  EXPECT_EQ(members(), "[]");
}

TEST_F(Delivery, ChosenIdsIncreaseAcrossRestartsAndClockSteps) {
  std::vector<Bytes> ids{schedule_unnamed("1"), schedule_unnamed("2")};
  broker.clock.wall_step = -1h;
  ids.push_back(schedule_unnamed("3"));
  broker.restart();
  ids.push_back(schedule_unnamed("4"));
  broker.compact();
  broker.restart();
  ids.push_back(schedule_unnamed("5"));
  for (size_t i = 1; i < ids.size(); ++i) {
    EXPECT_LT(ids[i - 1], ids[i]);
    EXPECT_EQ(ids[i].size(), ids[0].size());
  }
  broker.advance(1h + 1s);
  EXPECT_EQ(list(), "['1', '2', '3', '4', '5']");
}

TEST_F(Delivery, AChosenIdIsNotGivenAgainOnceItsSetIsGone) {
  const Bytes first = schedule_unnamed("1");
  run("DEL later");
  broker.restart();
  EXPECT_NE(schedule_unnamed("2"), first);
}

TEST_F(Delivery, AnIdIsReplacedUnlessAConditionFails) {
  EXPECT_EQ(run("QDELAY later a XX IN 10 RPUSH q 1"), "nil");
  EXPECT_EQ(run("QDELAY later a NX IN 10 RPUSH q 2"), "'a'");
  EXPECT_EQ(run("QDELAY later a NX IN 10 RPUSH q 3"), "nil");
  EXPECT_EQ(run("QDELAY later a XX IN 20 RPUSH q 4"), "'a'");
  broker.advance(19ms);
  EXPECT_EQ(list(), "[]");
  broker.advance(1ms);
  EXPECT_EQ(list(), "['4']");
}

TEST_F(Delivery, BadRequestsAreRefusedAtOnce) {
  run("RPUSH list x");
  const std::vector<std::pair<View, View>> refusals{
      {"later a AT 1800000000 RPUSH q x", "-ERR AT takes a Unix time in milliseconds, not seconds"},
      {"later a AT 9007199254740993 RPUSH q x", "-ERR AT must be an integer from 100000000000 to 9007199254740992"},
      {"later a IN 9007199254740992 RPUSH q x", "-ERR the due time is out of range"},
      {"later a IN -1 RPUSH q x", "-ERR IN must be an integer of 0 or more"},
      {"later a IN 1.5 RPUSH q x", "-ERR IN must be an integer of 0 or more, not '1.5'"},
      {"later a NX RPUSH q x y", "-ERR QDELAY needs IN, AT, EVERY or CRON"},
      {"later a NX XX IN 1 RPUSH q x", "-ERR NX and XX cannot be combined"},
      {"later a IN 1 AT 1800000000000 RPUSH q x", "-ERR IN and AT cannot be combined"},
      {"later a IN 1 DEL q x", "-ERR syntax error: 'DEL' is not an option, or LPUSH, RPUSH, XADD, PUBLISH or SPUBLISH"},
      {"later a IN 1 RPUSH q", "-ERR RPUSH needs a target and a message"},
      {"later a IN RPUSH q x", "-ERR IN must be an integer of 0 or more, not 'RPUSH'"},
      {"later a RPUSH q x", "-ERR QDELAY needs IN, AT, EVERY or CRON"},
      {"later a IN 1 EVERY", "-ERR EVERY needs a value"},
      {"later a IN 1 PUBLISH news x y", "-ERR wrong number of arguments for 'publish' command"},
      {"later a IN 1 XADD s * f v g", "-ERR wrong number of arguments for 'xadd' command"},
      {"later a IN 1 XADD s 5-* f *", "-ERR a delayed XADD must use * as its id"},
      {"later a IN 1 XADD s NOMKSTREAM * f v", "-ERR a delayed XADD cannot use NOMKSTREAM, IDMP or IDMPAUTO"},
      {"later a IN 1 XADD s MAXLEN ~ 5 IDMP p i * f v", "-ERR a delayed XADD cannot use NOMKSTREAM, IDMP or IDMPAUTO"},
      {"later a IN 1 RPUSH later x", "-ERR the target must not be the sorted set itself"},
      {"later a IN 1 XADD list * f v", wrong_type},
      {"list a IN 1 RPUSH q x", wrong_type},
  };
  for (const auto& [arguments, error] : refusals)
    EXPECT_EQ(run(fmt::format("QDELAY {}", arguments)), error) << arguments;
  EXPECT_EQ(run("DBSIZE"), "1");
}

TEST_F(Delivery, ATargetIsAKeyUnlessItIsAChannel) {
  EXPECT_EQ(run("COMMAND GETKEYS QDELAY later a NX IN 1 XADD s * f v"), "['later', 's']");
  EXPECT_EQ(run("COMMAND GETKEYS QDELAY later a IN 1 PUBLISH news x"), "['later']");
  EXPECT_EQ(run("QDELAY later a IN 1 PUBLISH later x"), "'a'");
}

TEST_F(Delivery, RemovingAMemberCancelsIt) {
  for (const View id : {"a", "b", "c", "d", "e"}) run({"QDELAY", "later", id, "IN", "10", "RPUSH", "q", id});
  run("QDELAY other f IN 10 RPUSH q f");
  run("ZPOPMIN later");
  run("ZREM later b");
  run("ZREMRANGEBYRANK later -2 -1");
  run("DEL other");
  run("ZADD later 0 a 0 b 0 d");
  broker.advance(10ms);
  EXPECT_EQ(list(), "['c']");
  EXPECT_EQ(members(), "['a', 'b', 'd']");
}

TEST_F(Delivery, AScoreReschedulesRunsOrPauses) {
  for (const View id : {"a", "b", "c"}) run({"QDELAY", "later", id, "IN", "10", "RPUSH", "q", id});
  run("ZINCRBY later 5 a");
  run("ZADD later XX +inf b -inf c");
  broker.advance(14ms);
  EXPECT_EQ(list(), "['c']");
  broker.advance(24h);
  EXPECT_EQ(list(), "['c', 'a']");
  run("ZADD later XX 0 b");
  EXPECT_EQ(list(), "['c', 'a', 'b']");
}

TEST_F(Delivery, PlainMembersSetNoAlarm) {
  run("ZADD later 0 past 1800000000010 soon");
  EXPECT_EQ(broker.engine().keyspace().next_alarm(), never);
  run("QDELAY later soon XX IN 10 RPUSH q x");
  broker.advance(10ms);
  EXPECT_EQ(members(), "['past']");
  EXPECT_EQ(broker.engine().keyspace().next_alarm(), never);
}

TEST_F(Delivery, ActionsFollowARenameButNotAStore) {
  run("QDELAY later a IN 10 RPUSH q a");
  run("QDELAY own b IN 10 RPUSH q b");
  run("ZRANGESTORE copy later 0 -1");
  run("ZUNIONSTORE own 1 own");
  run("RENAME later moved");
  broker.advance(10ms);
  EXPECT_EQ(list(), "['a']");
  EXPECT_EQ(members("copy"), "['a']");
  EXPECT_EQ(members("own"), "['b']");
}

TEST_F(Delivery, WhatFellDueDuringAnOutageFiresOnceInOrder) {
  const Bytes long_payload(5 * kib, 'x');
  run("QDELAY later a IN 30 RPUSH q 3");
  run({"QDELAY", "later", "b", "IN", "99", "RPUSH", "long", long_payload});
  run("QDELAY later c IN 10 RPUSH q 1");
  broker.compact();
  run("QDELAY later d IN 20 RPUSH q 2");
  broker.restart(1s);
  broker.restart();
  EXPECT_EQ(list(), "['1', '2', '3']");
  EXPECT_EQ(list("long"), fmt::format("['{}']", long_payload));
}

TEST_F(Delivery, AFloodLeavesTurnsForClients) {
  constexpr size_t flood = 500;
  TestClient& producer = broker.connect();
  for (size_t i = 0; i < flood; ++i) producer.write("QDELAY later * IN 0 RPUSH q x\r\n");
  Engine& engine = broker.engine();
  const KeyName key{0, "later"};
  engine.registry().alarm_for(engine.keyspace().find(key)->type())(engine.keyspace(), key.db, key.name);
  const size_t after_one_turn = std::stoul(run("LLEN q"));
  EXPECT_GT(after_one_turn, 0);
  EXPECT_LT(after_one_turn, 100);
  EXPECT_EQ(run("LLEN q"), std::to_string(flood));
}

TEST_F(Delivery, HeldMembersWaitForTheirTargetAndBlockNoOther) {
  hold_two();
  EXPECT_EQ(run("ZSCORE later a"), "'1800000000010'");
  EXPECT_EQ(broker.engine().keyspace().next_alarm(), never);
  run("QDELAY later c IN 0 RPUSH other 3");
  EXPECT_EQ(list("other"), "['3']");
  run("XADD q * f v");
  EXPECT_EQ(members(), "['a', 'b']");
  run("DEL q");
  EXPECT_EQ(list(), "['1', '2']");
  EXPECT_EQ(members(), "[]");
}

TEST_F(Delivery, HeldMembersSurviveRestarts) {
  hold_two();
  broker.restart();
  broker.compact();
  broker.restart();
  EXPECT_EQ(members(), "['a', 'b']");
  run("RENAME q elsewhere");
  EXPECT_EQ(list(), "['1', '2']");
}

TEST_F(Delivery, HeldMembersSurviveRenames) {
  hold_two();
  broker.client().write("RENAME later moved\r\nRENAME moved later\r\n");
  run("PING");
  run("RENAME later moved");
  run("DEL q");
  EXPECT_EQ(list(), "['1', '2']");
}

TEST_F(Delivery, ASetRenamedOntoItsTargetHolds) {
  run("QDELAY later a IN 10 RPUSH q 1");
  run("RENAME later q");
  broker.advance(10ms);
  EXPECT_EQ(members("q"), "['a']");
  run("RENAME q later");
  EXPECT_EQ(list(), "['1']");
}

TEST_F(Delivery, AMemberWaitsBehindHeldOnesUntilTheyAreCancelled) {
  hold_two();
  run("QDELAY later c IN 0 XADD q * f v");
  run("ZREM later a");
  EXPECT_EQ(run("XLEN q"), "1");
  run("ZADD later XX +inf b");
  EXPECT_EQ(run("XLEN q"), "2");
  EXPECT_EQ(members(), "['b']");
}

TEST_F(Delivery, AHeldMemberIsNotEarlyAfterTheClockStepsBack) {
  hold_two();
  broker.clock.wall_step = -5ms;
  run("DEL q");
  EXPECT_EQ(list(), "['1']");
  broker.advance(5ms);
  EXPECT_EQ(list(), "['1', '2']");
}

TEST_F(Delivery, HoldsEndWithTheirSet) {
  hold_two();
  run("FLUSHALL");
  EXPECT_EQ(list(), "[]");
  hold_two();
  run("DEL q");
  EXPECT_EQ(list(), "['1', '2']");
}

TEST_F(Delivery, ChannelsWaitFiveSecondsAfterAStart) {
  run("QDELAY later a IN 10 PUBLISH news 1");
  run("QDELAY later b IN 20 SPUBLISH news 2");
  run("QDELAY later c IN 30 RPUSH q 3");
  run("QDELAY later d IN 7000 PUBLISH news 4");
  broker.advance(1s);
  EXPECT_EQ(list(), "['3']");
  broker.restart();
  TestClient& subscriber = broker.connect();
  subscriber.run("SUBSCRIBE news");
  subscriber.run("SSUBSCRIBE news");
  broker.advance(4999ms);
  EXPECT_EQ(subscriber.receive(), "");
  broker.advance(1ms);
  EXPECT_EQ(subscriber.receive(), "['message', 'news', '1'] | ['smessage', 'news', '2']");
  broker.advance(1s);
  EXPECT_EQ(subscriber.receive(), "['message', 'news', '4']");
}

}  // namespace
}  // namespace millrace::test
