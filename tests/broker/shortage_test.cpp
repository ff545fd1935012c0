#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/support/command_test.h"

namespace millrace::test {
namespace {

using testing::HasSubstr;

constexpr View oom = "-OOM command not allowed when used memory > 'maxmemory'.";
constexpr View oom_in_exec =
    "-EXECABORT Transaction discarded because of: OOM command not allowed when used memory > 'maxmemory'.";

class ShortageTest : public CommandTest {
 protected:
  static constexpr size_t limit = 16 * mib;

  ShortageTest() {
    broker.settings.maxmemory = limit;
    broker.restart();
  }

  void use_memory(size_t bytes) {
    broker.other_memory = bytes;
    broker.settle();
  }
  /// The reply to EXEC.
  Bytes transact(std::initializer_list<View> requests) {
    run("MULTI");
    for (const View request : requests) run(request);
    return run("EXEC");
  }
  Bytes eval(View script) { return run({"EVAL", script, "0"}); }
  /// How many notes of 1000 bytes a client gets in before it is refused.
  static int notes_until_refused(TestClient& client) {
    int count = 0;
    while (count < 1000 && client.run({"HSET", "notes", "f", Bytes(990, 'x')}) != oom) ++count;
    return count;
  }

  void TearDown() override {
    use_memory(0);
    CommandTest::TearDown();
  }
};

TEST_F(ShortageTest, ProducersAreRefusedUntilThereIsMemory) {
  run("RPUSH q a\r\nSET s v");
  const Bytes before = broker.dump();
  use_memory(limit);
  for (const View request : {"RPUSH q b", "XADD x * f v", "SET k v", "MSET a b", "APPEND s x", "COPY q r",
                             "QDELAY later id IN 1000 RPUSH q c", "LINSERT q BEFORE a z"}) {
    EXPECT_EQ(run(request), oom) << request;
  }
  EXPECT_EQ(run("LLEN q\r\nPUBLISH news x\r\nPING"), "1 | 0 | +PONG");
  EXPECT_EQ(broker.dump(), before);
  EXPECT_THAT(broker.client().ask({"INFO"}).text,
              testing::AllOf(HasSubstr("memory_short:1"), HasSubstr("shortage_refusals:8")));
  use_memory(0);
  EXPECT_EQ(run("RPUSH q b"), "2");
}

TEST_F(ShortageTest, ConsumersGoOnAtAnyDepth) {
  run("RPUSH q a b c d e\r\nXADD x 1-1 f v\r\nXADD x 2-1 f v\r\nXGROUP CREATE x g 0\r\nZADD z 1 m");
  use_memory(limit);
  use_memory(4 * limit);
  for (const View request : {"LMOVE q w LEFT RIGHT", "BLMOVE q w LEFT RIGHT 0", "RPOPLPUSH q w", "BRPOPLPUSH q w 0",
                             "LPOP q", "LREM w 1 a", "LTRIM w 0 0", "XREADGROUP GROUP g c STREAMS x >",
                             "XCLAIM x g d 0 1-1", "XAUTOCLAIM x g c 0 0", "XNACK x g FAIL IDS 1 2-1", "XACK x g 1-1",
                             "XTRIM x MAXLEN 1", "XDEL x 2-1", "ZPOPMIN z", "EXPIRE w 10", "DEL x"}) {
    const Bytes reply = run(request);
    EXPECT_TRUE(reply != "nil" && reply != "0" && !reply.starts_with('-')) << request << ": " << reply;
  }
  broker.advance(11s);
  EXPECT_EQ(run("DBSIZE"), "0");
}

TEST_F(ShortageTest, ATransactionIsJudgedWhole) {
  run("ZADD started 1 job");
  use_memory(limit);
  EXPECT_EQ(transact({"SADD queues q", "HSET job state queued", "RPUSH q job", "EXPIRE job 10"}), oom_in_exec);
  EXPECT_EQ(transact({"DEL started", "EVAL \"redis.call('RPUSH', 'q', 1)\" 0"}), oom_in_exec);
  EXPECT_EQ(run("KEYS *"), "['started']");
  EXPECT_EQ(transact({"ZADD index 1 tag", "HSET unacked tag message"}), "[1, 1]");
  EXPECT_EQ(transact({"XADD results 1-1 f v", "ZREM started job"}), "['1-1', 1]");
}

TEST_F(ShortageTest, AScriptIsJudgedByItsFirstWrite) {
  run("RPUSH wait a\r\nHSET job state waiting\r\nSET id 1");
  use_memory(limit);
  for (const View first : {"'INCR', 'id'", "'HSET', 'new', 'f', 'v'", "'ZADD', 'z', 1, 'm'", "'DEL', 'nothing'"}) {
    EXPECT_THAT(eval(fmt::format("redis.call({}) redis.call('RPUSH', 'q', 1)", first)), testing::StartsWith(oom));
  }
  EXPECT_EQ(run("DBSIZE\r\nGET id"), "3 | '1'");
  for (const View first : {"'RPOPLPUSH', 'wait', 'active'", "'RPOPLPUSH', 'wait', 'active'", "'DEL', 'id'",
                           "'SET', 'lock', 1, 'PX', 100000", "'HSET', 'job', 'progress', 1"}) {
    EXPECT_EQ(eval(fmt::format("redis.call({}) redis.call('RPUSH', 'events', 1)", first)), "nil") << first;
  }
  EXPECT_EQ(eval("#!lua flags=allow-oom\nreturn redis.call('RPUSH', 'events', 1)"), "6");
}

TEST_F(ShortageTest, BookkeepingIsBoundedForEachClientUntilItTakesWork) {
  TestClient& producer = broker.connect();
  TestClient& worker = broker.connect();
  use_memory(limit);
  EXPECT_EQ(notes_until_refused(producer), 65);
  EXPECT_EQ(notes_until_refused(worker), 65);
  worker.run("LPOP q");
  EXPECT_EQ(notes_until_refused(worker), 65);
  EXPECT_EQ(notes_until_refused(producer), 0);
}

TEST_F(ShortageTest, ALargeJobMayBeWrittenBackOnceOnAnotherConnection) {
  const Bytes job(mib, 'j');
  run({"RPUSH", "q", job});
  use_memory(limit);
  EXPECT_EQ(run({"HSET", "unacked", "tag", job}), oom);
  broker.connect().run("BRPOP q 0");
  EXPECT_EQ(run({"HSET", "unacked", "tag", job}), "1");
  EXPECT_EQ(run({"HSET", "unacked", "other", job}), oom);
}

TEST_F(ShortageTest, AJobTakenOffAScheduleMayBePushedOnce) {
  run("ZADD retry 1 a 2 b");
  use_memory(limit);
  EXPECT_EQ(eval("return redis.call('ZREM', 'retry', 'a')"), "1");
  EXPECT_EQ(run("SADD queues q\r\nLPUSH q a"), "1 | 1");
  EXPECT_EQ(run("LPUSH q again"), oom);
  run("ZREM retry b");
  EXPECT_EQ(transact({"SADD queues q", "LPUSH q b"}), "[0, 2]");
}

TEST_F(ShortageTest, AsMemoryGoesOnGrowingBookkeepingStopsAndThenScripts) {
  const View worker = "redis.call('LPOP', 'q') return redis.call('RPUSH', 'done', 1)";
  use_memory(limit);
  use_memory(limit + 5 * mib);
  EXPECT_EQ(run("HSET h f v"), oom);
  EXPECT_EQ(eval(worker), "1");
  use_memory(limit + 9 * mib);
  EXPECT_THAT(eval(worker), testing::StartsWith(oom));
  EXPECT_EQ(transact({"LPOP q", "RPUSH done 1"}), oom_in_exec);
  EXPECT_EQ(transact({"LPOP done", "DEL h"}), "['1', 0]");
}

TEST_F(ShortageTest, OneShotsFireAndRecurringActionsAreHeldUntilItEnds) {
  run("QDELAY later tick EVERY 1000 RPUSH q tick\r\nQDELAY later once IN 1500 RPUSH q once");
  use_memory(limit);
  broker.advance(1s);
  broker.advance(1s);
  EXPECT_EQ(run("LRANGE q 0 -1"), "['once']");
  EXPECT_THAT(run("QINFO later MEMBER tick"), HasSubstr("OOM"));
  broker.restart();
  use_memory(0);
  broker.advance(100ms);
  EXPECT_EQ(run("LRANGE q 0 -1"), "['once', 'tick']");
  broker.advance(900ms);
  EXPECT_EQ(run("LLEN q"), "3");
}

TEST_F(ShortageTest, LeasesAreExtendedAndDeadLettersAreSent) {
  run("XADD s 1-1 f v\r\nXGROUP CREATE s g 0");
  ASSERT_EQ(run("QPOLICY s g LEASE 1000 MAXDELIVERIES 1 DEAD dead"), "+OK");
  use_memory(limit);
  run("XREADGROUP GROUP g c STREAMS s >");
  EXPECT_THAT(run("QLEASE s g c EXTEND 2000 IDS 1 1-1"), testing::Not(testing::StartsWith("-")));
  broker.advance(1500ms);
  EXPECT_EQ(run("XLEN dead"), "0");
  broker.advance(1s);
  EXPECT_EQ(run("XLEN dead"), "1");
}

}  // namespace
}  // namespace millrace::test
