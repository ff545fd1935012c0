#include <fmt/format.h>

#include "tests/support/command_test.h"

namespace millrace::test {
namespace {

constexpr View queue_full = "-QFULL the queue 'q' is full";
constexpr View over_limit = "-QFULL the write is larger than the limit of 'q'";
constexpr View aborted_as_full = "-EXECABORT Transaction discarded because of: QFULL the queue 'q' is full";

class Limits : public CommandTest {
 protected:
  Bytes fact(View name, View key = "q") {
    const auto facts = broker.client().ask({"QINFO", key}).elements;
    return (std::ranges::find(facts, name, &Resp::text) + 1)->render();
  }
  void run_all(std::initializer_list<View> requests) {
    for (const View request : requests) EXPECT_FALSE(run(request).starts_with('-')) << request;
  }
  /// EXEC's reply.
  Bytes transact(std::initializer_list<View> requests) {
    run("MULTI");
    run_all(requests);
    return run("EXEC");
  }
  Bytes eval(View script) { return run({"EVAL", script, "0"}); }
  Bytes contents() { return run("LRANGE q 0 -1"); }

  TestClient& first = broker.connect();
  TestClient& second = broker.connect();
  TestClient& third = broker.connect();
};

TEST_F(Limits, RefuseEveryWayToGrowAList) {
  run_all({"QLIMIT q MAXLEN 1 MAXBYTES 3", "RPUSH q a"});
  for (const View request :
       {"LPUSH q b", "RPUSH q b", "LPUSHX q b", "RPUSHX q b", "LINSERT q AFTER a b", "LSET q 0 abcd"}) {
    EXPECT_EQ(run(request), queue_full) << request;
  }
  EXPECT_EQ(contents(), "['a']");
  EXPECT_EQ(fact("refusals"), "6");
  EXPECT_EQ(run("LSET q 0 abc"), "+OK");
  EXPECT_EQ(run("RPUSH other a b"), "2");
}

TEST_F(Limits, RefuseEveryWayToGrowASortedSet) {
  run_all({"QLIMIT q MAXLEN 2", "ZADD q 1 a", "ZADD q 1 b 2 b 3 a"});
  for (const View request : {"ZADD q 9 a 1 c", "ZADD q INCR 1 c", "ZINCRBY q 1 c", "QDELAY q c IN 9 RPUSH t x"}) {
    EXPECT_EQ(run(request), queue_full) << request;
  }
  EXPECT_EQ(run("ZRANGE q 0 -1 WITHSCORES"), "['b', '2', 'a', '3']");
}

TEST_F(Limits, CountTheBytesThatQinfoReports) {
  for (const View request : {"RPUSH q abc de", "ZADD q 1 abc 2 de", "QDELAY q id IN 9 RPUSH t x",
                             "QDELAY q * EVERY 99 XADD t * f v", "XADD q * field value"}) {
    run_all({"FLUSHDB", request});
    const int bytes = std::stoi(fact("bytes"));
    run_all({"DEL q", fmt::format("QLIMIT q MAXBYTES {}", bytes - 1)});
    EXPECT_EQ(run(request), over_limit) << request;
    run_all({fmt::format("QLIMIT q MAXBYTES {}", bytes), request});
  }
}

TEST_F(Limits, LiveOnTheName) {
  run_all({"QLIMIT q MAXLEN 1", "RPUSH q a", "RENAME q r", "RPUSH r b", "RPUSH q a", "DEL q r"});
  EXPECT_EQ(run("KEYS *\r\nDBSIZE\r\nRPUSH q a b"), fmt::format("[] | 0 | {}", over_limit));
  run("SWAPDB 0 1");
  broker.restart();
  EXPECT_EQ(fact("limit"), "['MAXLEN', '1']");
  EXPECT_EQ(run("SELECT 1\r\nRPUSH q a b"), "+OK | 2");
}

TEST_F(Limits, GoWithAFlushOfAnEmptyDatabase) {
  run_all({"QLIMIT q MAXLEN 1", "SELECT 1", "QLIMIT q MAXLEN 1", "FLUSHDB"});
  EXPECT_EQ(fact("limit"), "nil");
  run("SELECT 0");
  EXPECT_EQ(fact("limit"), "['MAXLEN', '1']");
  run_all({"SELECT 1", "FLUSHALL", "SELECT 0"});
  EXPECT_EQ(fact("limit"), "nil");
}

TEST_F(Limits, AreReplacedWholeAndLoggedOnlyWhenTheyChange) {
  run("QLIMIT q delacked strict wait 5 maxbytes 9 maxlen 1");
  const Bytes logged = run("INFO persistence");
  run_all({"QLIMIT q MAXLEN 1 MAXBYTES 9 WAIT 5 STRICT DELACKED", "QLIMIT other OFF"});
  EXPECT_EQ(run("INFO persistence"), logged);
  EXPECT_EQ(fact("limit"), "['MAXLEN', '1', 'MAXBYTES', '9', 'WAIT', '5', 'STRICT', 'DELACKED']");
  run("QLIMIT q MAXBYTES 2");
  EXPECT_EQ(fact("limit"), "['MAXBYTES', '2']");
  run("QLIMIT q OFF");
  EXPECT_EQ(fact("limit"), "nil");
}

TEST_F(Limits, NameTheOptionAtFault) {
  run_all({"QLIMIT q MAXLEN 1", "SET text a"});
  EXPECT_EQ(run("QLIMIT q MAXLEN -1"), "-ERR MAXLEN must be an integer of 0 or more");
  EXPECT_EQ(run("QLIMIT q MAXLEN 2 MAXBYTES 1mb"), "-ERR MAXBYTES must be an integer of 0 or more, not '1mb'");
  EXPECT_EQ(run("QLIMIT q MAXLEN 2 WAIT"), "-ERR WAIT needs a value");
  EXPECT_EQ(run("QLIMIT q STRICT STRICT"), "-ERR STRICT is given twice");
  EXPECT_EQ(run("QLIMIT q OFF MAXLEN 2"), "-ERR OFF cannot be combined with other options");
  EXPECT_EQ(run("QLIMIT q MAXLEN 2 OFF"), "-ERR OFF cannot be combined with other options");
  EXPECT_EQ(run("QLIMIT q DEPTH 2"), "-ERR unknown QLIMIT option 'DEPTH'");
  EXPECT_EQ(run("QLIMIT text MAXLEN 2"), wrong_type);
  EXPECT_EQ(fact("limit"), "['MAXLEN', '1']");
}

TEST_F(Limits, TakeAllOfAPushOrNothing) {
  run_all({"QLIMIT q MAXLEN 2", "RPUSH q a"});
  EXPECT_EQ(run("RPUSH q b c"), queue_full);
  run("QLIMIT q MAXLEN 2 WAIT 100");
  EXPECT_EQ(run("RPUSH q b c d"), over_limit);
  EXPECT_EQ(contents(), "['a']");
}

TEST_F(Limits, LetThroughWhatFailsOrAddsNothing) {
  run("QLIMIT q MAXLEN 0 WAIT 100");
  EXPECT_EQ(run("RPUSHX q a\r\nXADD q NOMKSTREAM * f v\r\nZADD q XX 1 a\r\nQDELAY q a XX IN 9 RPUSH t x"),
            "0 | nil | 0 | nil");
  run_all({"RPUSH r a", "RENAME r q"});
  EXPECT_EQ(run("LINSERT q AFTER missing b"), "-1");
  for (const View request : {"ZADD q 1 a", "XADD q * f v", "QDELAY q a IN 9 RPUSH t x"}) {
    EXPECT_EQ(run(request), wrong_type) << request;
  }
  run_all({"ZADD r 1 a", "RENAME r q", "ZADD q 2 a", "ZINCRBY q 1 a", "QDELAY q a IN 99 RPUSH t x"});
  EXPECT_EQ(run("RPUSH q a"), wrong_type);
  const Bytes id = run("XADD r IDMP p m * f v");
  run("RENAME r q");
  EXPECT_EQ(run("XADD q IDMP p m * f v"), id);
  EXPECT_TRUE(run("XADD q 1-1 f v").starts_with("-ERR The ID"));
  EXPECT_EQ(fact("refusals"), "0");
}

TEST_F(Limits, ExemptMovesAndWholeValues) {
  run_all({"QLIMIT q MAXLEN 1", "RPUSH q a", "RPUSH r 1 2 3 4 5 6", "LMOVE r q LEFT LEFT", "RPOPLPUSH r q",
           "BLMOVE r q LEFT LEFT 0", "BRPOPLPUSH r q 0"});
  EXPECT_EQ(fact("depth"), "5");
  const Bytes payload = broker.client().ask({"DUMP", "q"}).text;
  run_all({"COPY r q REPLACE", "SORT r STORE q", "RENAME r q", "ZADD z 1 a 2 b", "ZUNIONSTORE q 1 z"});
  EXPECT_EQ(run({"RESTORE", "q", "0", payload, "REPLACE"}), "+OK");
  EXPECT_EQ(fact("depth") + fact("overshoot"), "50");
}

TEST_F(Limits, DropNothingWhenLowered) {
  run_all({"RPUSH q a b c", "QLIMIT q MAXLEN 2"});
  EXPECT_EQ(contents(), "['a', 'b', 'c']");
  EXPECT_EQ(run("LPOP q\r\nRPUSH q d\r\nLPOP q\r\nRPUSH q d"), fmt::format("'a' | {} | 'b' | 2", queue_full));
}

TEST_F(Limits, CheckATransactionWholeAndNeverParkIt) {
  run_all({"QLIMIT q MAXLEN 2 WAIT 100", "RPUSH q a"});
  EXPECT_EQ(transact({"SET job 1", "RPUSH q b", "RPUSH q c"}), aborted_as_full);
  EXPECT_EQ(run("EXISTS job\r\nLLEN q"), "0 | 1");
  EXPECT_EQ(fact("refusals"), "1");
  EXPECT_EQ(transact({"SET job 1", "RPUSH q b", "ZADD q 1 a"}), fmt::format("[+OK, 2, {}]", wrong_type));
  EXPECT_EQ(transact({"RPUSH q c", "DEL q"}), aborted_as_full);
  EXPECT_EQ(transact({"DEL q", "RPUSH q c d"}), "[1, 2]");
  run("DEL q");
  EXPECT_EQ(transact({"ZADD q 1 a 1 b", "ZINCRBY q 1 a"}), "[2, '2']");
}

TEST_F(Limits, FollowSelectQlimitAndFlushInATransaction) {
  run("RPUSH q a");
  EXPECT_EQ(transact({"QLIMIT q MAXLEN 1", "RPUSH q b"}), aborted_as_full);
  EXPECT_EQ(transact({"RPUSH q b", "QLIMIT q MAXLEN 2", "RPUSH q c"}), aborted_as_full);
  run("QLIMIT q MAXLEN 1");
  EXPECT_EQ(transact({"SELECT 1", "RPUSH q a b"}), "[+OK, 2]");
  EXPECT_EQ(transact({"SELECT 0", "SELECT 99", "RPUSH q b"}), aborted_as_full);
  run("SELECT 0");
  EXPECT_EQ(transact({"QLIMIT q MAXLEN x", "FLUSHDB NOW", "RPUSH q b"}), aborted_as_full);
  EXPECT_EQ(transact({"QLIMIT q MAXLEN 2", "RPUSH q b"}), "[+OK, 2]");
  EXPECT_EQ(transact({"FLUSHDB", "RPUSH q a b c"}), "[+OK, 3]");
}

TEST_F(Limits, NeverRefuseHalfOfATransaction) {
  run_all({"QLIMIT q MAXLEN 1", "RPUSH r a"});
  EXPECT_EQ(transact({"RPOPLPUSH r q", "RPUSH q b", R"x(EVAL "return redis.call('RPUSH', 'q', 'c')" 0)x"}),
            "['a', 2, 3]");
  EXPECT_EQ(fact("overshoot"), "2");
}

TEST_F(Limits, RefuseAScriptOnlyBeforeItHasWritten) {
  run_all({"QLIMIT q MAXLEN 1 WAIT 100", "RPUSH q a"});
  EXPECT_EQ(eval("redis.call('LPOP', 'none') redis.pcall('RPUSH', 'q', 'b') return redis.pcall('RPUSH', 'q', 'b')"),
            queue_full);
  constexpr View writes_first = "redis.call('INCR', 'job') return redis.pcall('RPUSH', 'q', 'b')";
  EXPECT_EQ(eval(writes_first), "2");
  run("QLIMIT q MAXLEN 1 STRICT");
  EXPECT_EQ(eval(writes_first), queue_full);
  EXPECT_EQ(fact("refusals") + " " + fact("overshoot"), "3 1");
}

TEST_F(Limits, RefuseAScriptInATransactionOnlyBeforeEitherHasWritten) {
  constexpr View push = R"x(EVAL "return redis.pcall('RPUSH', 'q', 'b')" 0)x";
  run_all({"QLIMIT q MAXLEN 1", "RPUSH q a"});
  EXPECT_EQ(transact({"LLEN q", push}), fmt::format("[1, {}]", queue_full));
  EXPECT_EQ(transact({"SET x 1", push}), "[+OK, 2]");
  run("QLIMIT q MAXLEN 1 STRICT");
  EXPECT_EQ(transact({"SET x 2", push}), fmt::format("[+OK, {}]", queue_full));
}

TEST_F(Limits, CountAnIdempotentAddOnceInATransaction) {
  run("QLIMIT q MAXLEN 1");
  EXPECT_EQ(transact({"XADD q IDMP p m * f v", "XADD q IDMP other m * f v"}),
            fmt::format("-EXECABORT Transaction discarded because of: {}", over_limit.substr(1)));
  for (const View request : {"XADD q IDMP p m * f v", "XADD q IDMPAUTO p * f v"}) {
    run("DEL q");
    EXPECT_EQ(transact({request, request}), "['1800000000000-0', '1800000000000-0']");
  }
}

TEST_F(Limits, MarkTheKeySpecsOfQCommandsWithFurtherKeysIncomplete) {
  const auto is_marked = [&](View name) { return run({"COMMAND", "INFO", name}).find("+incomplete") != Bytes::npos; };
  for (const View name : {"QDELAY", "QPOLICY", "QREDRIVE"}) EXPECT_TRUE(is_marked(name)) << name;
  for (const View name : {"QLIMIT", "QLEASE", "QINFO", "LMPOP"}) EXPECT_FALSE(is_marked(name)) << name;
}

TEST_F(Limits, RefuseQdelayAndLsetWithNoWait) {
  run_all({"QLIMIT q MAXLEN 1 WAIT 100", "QDELAY q a IN 999 RPUSH t x"});
  EXPECT_EQ(run("QDELAY q * IN 999 RPUSH t x"), queue_full);
  run_all({"DEL q", "QLIMIT q MAXBYTES 2 WAIT 100", "RPUSH q a b"});
  EXPECT_EQ(run("LSET q 0 aa"), queue_full);
}

TEST_F(Limits, HoldScheduledMessagesUntilThereIsRoom) {
  run_all({"QLIMIT q MAXLEN 1 WAIT 100", "RPUSH q a", "QDELAY z * IN 1 RPUSH q b", "QDELAY z * IN 1 RPUSH q c",
           "QDELAY z * IN 1 RPUSH q d"});
  broker.advance(1s);
  EXPECT_EQ(contents(), "['a']");
  run("LPOP q");
  EXPECT_EQ(contents(), "['b']");
  run("QLIMIT q MAXLEN 2");
  EXPECT_EQ(contents(), "['b', 'c']");
  EXPECT_EQ(fact("refusals") + fact("overshoot"), "00");
  run("QLIMIT q OFF");
  EXPECT_EQ(contents(), "['b', 'c', 'd']");
}

class ParkedProducers : public Limits {
 protected:
  void SetUp() override { run_all({"QLIMIT q MAXLEN 2 WAIT 100", "RPUSH q a b"}); }
};

TEST_F(ParkedProducers, AreNotOvertaken) {
  EXPECT_EQ(first.run("RPUSH q c d"), "");
  run("LPOP q");
  EXPECT_EQ(second.run("RPUSH q e"), "");
  EXPECT_EQ(transact({"RPUSH q x"}), aborted_as_full);
  EXPECT_EQ(eval("return redis.pcall('RPUSH', 'q', 'x')"), queue_full);
  EXPECT_EQ(fact("parked-producers"), "2");
  run("LPOP q");
  EXPECT_EQ(first.receive() + second.receive(), "2");
  run("LPOP q");
  EXPECT_EQ(second.receive(), "2");
  EXPECT_EQ(contents(), "['d', 'e']");
}

TEST_F(ParkedProducers, TimeOutFromTheirArrivalAndLetTheNextIn) {
  first.run("RPUSH q c d");
  broker.advance(99ms);
  second.run("RPUSH q e");
  run("LPOP q");
  EXPECT_EQ(first.receive() + second.receive(), "");
  broker.advance(1ms);
  EXPECT_EQ(first.receive(), queue_full);
  EXPECT_EQ(second.receive(), "2");
  EXPECT_EQ(fact("refusals"), "1");
}

TEST_F(ParkedProducers, AddNothingOnceTheyHangUp) {
  first.run("RPUSH q c d");
  second.run("RPUSH q e");
  third.run("RPUSH q f");
  run("LPOP q");
  second.hang_up(false);
  first.hang_up();
  broker.settle();
  EXPECT_EQ(third.receive(), "2");
  EXPECT_EQ(contents(), "['b', 'f']");
}

TEST_F(ParkedProducers, WakeOnWhateverMakesRoom) {
  for (const View request : {"LTRIM q 0 0", "DEL q", "RENAME q r", "PEXPIRE q 1", "MOVE q 2", "SWAPDB 0 1", "FLUSHDB",
                             "QLIMIT q MAXLEN 3", "QLIMIT q OFF"}) {
    run("FLUSHALL");
    SetUp();
    EXPECT_EQ(first.run("RPUSH q c"), "");
    run(request);
    broker.advance(2ms);
    EXPECT_NE(first.receive(), "") << request;
    EXPECT_EQ(run("LINDEX q -1"), "'c'") << request;
  }
}

TEST_F(ParkedProducers, AreJudgedByANewLimitOrType) {
  first.run("RPUSH q c d");
  second.run("RPUSH q e");
  run("QLIMIT q MAXLEN 1 WAIT 100");
  EXPECT_EQ(first.receive(), over_limit);
  run("SET q text");
  EXPECT_EQ(second.receive(), wrong_type);
}

TEST_F(ParkedProducers, StallTheirConnection) {
  EXPECT_EQ(first.run("RPUSH q c\r\nLPOP q"), "");
  broker.advance(100ms);
  EXPECT_EQ(first.receive(), fmt::format("{} | 'a'", queue_full));
}

TEST_F(ParkedProducers, WaitOutAPause) {
  first.run("RPUSH q c d");
  broker.advance(50ms);
  second.run("RPUSH q e");
  run_all({"LPOP q", "CLIENT PAUSE 70 WRITE"});
  broker.advance(50ms);
  EXPECT_EQ(contents(), "['b']");
  broker.advance(20ms);
  EXPECT_EQ(second.receive(), "2");
}

TEST_F(ParkedProducers, ShowInInfoAndCanBeUnblocked) {
  const Bytes id = first.run("CLIENT ID");
  first.run("RPUSH q c");
  second.run("RPUSH q d");
  EXPECT_EQ(run("CLIENT UNBLOCK " + id), "1");
  EXPECT_EQ(first.receive(), queue_full);
  EXPECT_EQ(broker.client().ask({"INFO", "queues"}).text,
            "# Queues\r\nqueue_limits:1\r\nparked_producers:1\r\ntotal_queue_refusals:1\r\n"
            "total_queue_overshoot:0\r\n");
}

TEST_F(Limits, ReportThroughQinfo) {
  EXPECT_EQ(run("QINFO q"),
            "['type', 'none', 'depth', 0, 'bytes', 0, 'limit', nil, 'oldest-age', nil, 'parked-producers', 0, "
            "'refusals', 0, 'overshoot', 0]");
  EXPECT_EQ(run("QINFO q MEMBER a\r\nQINFO q GROUP g"), "nil | -NOGROUP No such key 'q' or consumer group 'g'");
  EXPECT_EQ(run("QINFO q PART a\r\nQINFO q GROUP"), "-ERR unknown QINFO option 'PART' | -ERR GROUP needs a value");
  run_all({"RPUSH q ab c", "QLIMIT q MAXLEN 2", "ZADD z 1 a", "HELLO 3"});
  EXPECT_EQ(run("QINFO q"),
            "{'type': 'list', 'depth': 2, 'bytes': 3, 'limit': ['MAXLEN', '2'], 'oldest-age': _, "
            "'parked-producers': 0, 'refusals': 0, 'overshoot': 0}");
  EXPECT_EQ(run("QINFO q MEMBER a\r\nQINFO z GROUP g\r\nQINFO z MEMBER b"), fmt::format("{0} | {0} | _", wrong_type));
}

TEST_F(Limits, CountAStreamWithNoGroupsByItsLength) {
  run_all({"QLIMIT q MAXLEN 1 DELACKED", "XADD q * f v"});
  EXPECT_EQ(run("XADD q MAXLEN 1 * f v"), queue_full);
  broker.advance(7ms);
  EXPECT_EQ(fact("oldest-age"), "7");
}

TEST_F(Limits, ParkAStreamsProducersUntilTheLastGroupAcknowledges) {
  run_all({"QLIMIT q MAXLEN 1 WAIT 100", "XADD q 1-1 f v", "XGROUP CREATE q a 0", "XGROUP CREATE q b 0",
           "XREADGROUP GROUP a w STREAMS q >", "XREADGROUP GROUP b w STREAMS q >"});
  first.run("XADD q 2-1 f v");
  run("XACK q a 1-1");
  EXPECT_EQ(first.receive(), "");
  EXPECT_EQ(second.run("XREADGROUP GROUP a w BLOCK 0 STREAMS q >"), "");
  run("XACK q b 1-1");
  EXPECT_EQ(first.receive(), "'2-1'");
  EXPECT_EQ(second.receive(), "[['q', [['2-1', ['f', 'v']]]]]");
  EXPECT_EQ(run("XLEN q\r\nQLIMIT q MAXLEN 1 DELACKED\r\nXLEN q"), "2 | +OK | 1");
}

TEST_F(Limits, NameTheAbandonedGroupThatBlocksProducers) {
  run_all({"QLIMIT q MAXLEN 1 WAIT 100", "XGROUP CREATE q abandoned 0 MKSTREAM", "XADD q 1-1 f v",
           "XGROUP CREATE q busy $"});
  EXPECT_EQ(first.run("XADD q 2-1 f v"), "");
  EXPECT_NE(run("QINFO q").find("'abandoned'"), Bytes::npos);
  run("XGROUP DESTROY q abandoned");
  EXPECT_EQ(first.receive(), "'2-1'");
}

}  // namespace
}  // namespace millrace::test
