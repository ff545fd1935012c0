#include <fmt/format.h>

#include "broker/limits/admission.h"
#include "tests/support/command_test.h"

namespace millrace::test {
namespace {

class HeldMessages : public CommandTest {
 protected:
  static constexpr View too_large = "QFULL the write is larger than the limit of 'q'";

  void run_all(std::initializer_list<View> requests) {
    for (const View request : requests) EXPECT_FALSE(run(request).starts_with('-')) << request;
  }
  /// Each is a millisecond younger than the last.
  void schedule(View set, View message) {
    run_all({fmt::format("QDELAY {} {} IN 1 RPUSH q {}", set, message, message)});
    broker.advance(1ms);
  }
  /// Pops one at a time until the list stays empty.
  Bytes drain() {
    Bytes popped;
    for (Bytes reply; (reply = run("LPOP q")) != "nil";) popped += reply.substr(1, reply.size() - 2);
    return popped;
  }
  Bytes reason(View key, View keyword, View name) {
    return broker.client().ask({"QINFO", key, keyword, name}).elements.back().text;
  }

  /// Has an entry of the stream die, in a group whose dead letters go to q.
  void kill(View stream, View message) {
    run({"XGROUP", "CREATE", stream, "g", "0", "MKSTREAM"});
    const Bytes id = broker.client().ask({"XADD", stream, "*", "f", message}).text;
    run_all({fmt::format("QPOLICY {} g DEAD q", stream), fmt::format("XREADGROUP GROUP g c STREAMS {} >", stream),
             fmt::format("XNACK {} g FATAL IDS 1 {}", stream, id)});
    broker.advance(1ms);
  }
  /// Deletes entries one at a time until the stream stays empty, and returns the first letter of each.
  Bytes drain_stream() {
    Bytes taken;
    while (run("XLEN q") != "0") {
      const Resp entry = broker.client().ask({"XRANGE", "q", "-", "+"}).elements.at(0);
      taken += entry.elements[1].elements[1].text.front();
      run({"XDEL", "q", entry.elements[0].text});
    }
    return taken;
  }

  uint64_t tries() { return broker.engine().stats().commands; }
};

TEST_F(HeldMessages, GoBeforeParkedProducersAndNewcomers) {
  run_all({"QLIMIT q MAXLEN 1 WAIT 3000", "RPUSH q a"});
  schedule("z", "b");
  schedule("z", "c");
  broker.connect().run("RPUSH q d");
  broker.connect().write("LPOP q\r\nRPUSH q e\r\n");
  broker.settle();
  EXPECT_EQ(drain(), "bcde");
}

TEST_F(HeldMessages, GoBeforeTransactionsAndScripts) {
  run_all({"QLIMIT q MAXLEN 2", "RPUSH q a", "QDELAY z m IN 0 RPUSH q b c"});
  EXPECT_EQ(run({"EVAL", "return redis.pcall('RPUSH', 'q', 'x')", "0"}), "-QFULL the queue 'q' is full");
  run_all({"MULTI", "RPUSH q x"});
  EXPECT_TRUE(run("EXEC").starts_with("-EXECABORT"));
  EXPECT_EQ(drain(), "abc");
}

TEST_F(HeldMessages, OfManySetsGoOldestFirstWhereverTheSetsGo) {
  const std::vector<std::vector<View>> upheavals{
      {}, {"RENAME zz moved"}, {"MOVE zz 1", "SELECT 1", "MOVE zz 0", "SELECT 0"}, {"SWAPDB 0 1", "SELECT 1"}};
  for (const bool restarts : {false, true}) {
    for (const auto& upheaval : upheavals) {
      run_all({"FLUSHALL", "SELECT 1", "QLIMIT q MAXLEN 1", "RPUSH q 0", "SELECT 0", "QLIMIT q MAXLEN 1", "RPUSH q 0"});
      for (int n = 1; n <= 6; ++n) schedule(n % 3 == 1 ? "zz" : "aa", std::to_string(n));
      if (restarts) broker.restart();
      for (const View request : upheaval) run_all({request});
      EXPECT_EQ(drain(), "0123456");
      EXPECT_TRUE(broker.engine().admission().held_lines().empty());
    }
  }
}

TEST_F(HeldMessages, CostAPopTheSameHoweverManyThereAre) {
  run_all({"QLIMIT q MAXLEN 1", "RPUSH q 0"});
  for (int n = 0; n < 50; ++n) schedule(fmt::format("z{}", n), "x");
  const uint64_t before = tries();
  run("LPOP q");
  EXPECT_EQ(tries() - before, 3);  // The pop, the first in line, and the next.
  EXPECT_EQ(reason("z49", "MEMBER", "x"), "QFULL the queue 'q' is full");
}

TEST_F(HeldMessages, LetTheNextInWhenTheyAreCancelled) {
  for (const View cancel : {"ZREM first m", "DEL first", "ZADD first +inf m", "MOVE first 1"}) {
    run_all({"FLUSHALL", "QLIMIT q MAXLEN 3 WAIT 100", "RPUSH q a", "QDELAY first m IN 0 RPUSH q x y z"});
    schedule("second", "b");
    TestClient& producer = broker.connect();
    EXPECT_EQ(producer.run("RPUSH q c"), "");
    run(cancel);
    EXPECT_EQ(run("LRANGE q 0 -1"), "['a', 'b', 'c']") << cancel;
  }
}

TEST_F(HeldMessages, ForAnotherTypeHoldUpNobody) {
  run_all({"QLIMIT q MAXLEN 1", "QDELAY a m IN 1 XADD q * f v", "RPUSH q 0"});
  broker.advance(1ms);
  run_all({"QLIMIT q MAXLEN 3", "QDELAY b m IN 0 RPUSH q 1", "RPUSH q 2"});
  EXPECT_EQ(run("LRANGE q 0 -1"), "['0', '1', '2']");
}

TEST_F(HeldMessages, ThatCanNeverFitAreRefusedAtOnce) {
  run("QLIMIT q MAXLEN 2 MAXBYTES 10");
  for (const View request : {"QDELAY z a IN 0 RPUSH q 01234567890", "QDELAY z a IN 9 LPUSH q a b c",
                             "QDELAY z a IN 9 STAMP t XADD q * f v"}) {
    EXPECT_EQ(run(request), fmt::format("-{}", too_large)) << request;
  }
  EXPECT_EQ(run("EXISTS z\r\nQDELAY z a IN 9 PUBLISH q 01234567890\r\nQDELAY z b IN 9 XADD q * f v"), "0 | 'a' | 'b'");
}

TEST_F(HeldMessages, ThatHaveBecomeTooLargeWaitAsideForTheLimit) {
  run_all({"QDELAY z a IN 1 RPUSH q aaaaa", "QDELAY z b IN 2 RPUSH q bbbb", "QDELAY z c IN 3 RPUSH q c",
           "QLIMIT q MAXBYTES 3"});
  broker.advance(3ms);
  broker.restart();
  const uint64_t before = tries();
  EXPECT_EQ(run("RPUSH q d\r\nLPOP q 2"), "2 | ['c', 'd']");
  EXPECT_EQ(tries() - before, 2);
  EXPECT_EQ(reason("z", "MEMBER", "b"), too_large);
  run("QLIMIT q MAXBYTES 4");
  EXPECT_EQ(drain(), "bbbb");
  run("RPUSH q eeee");
  schedule("z", "f");
  run("QLIMIT q MAXBYTES 5");
  EXPECT_EQ(drain(), "eeeeaaaaaf");
}

TEST_F(HeldMessages, KeepTheirOrderAtAClosedQueue) {
  run_all({"QLIMIT q MAXLEN 0", "QDELAY zz m IN 0 RPUSH q a b"});
  schedule("aa", "c");
  EXPECT_EQ(reason("zz", "MEMBER", "m"), "QFULL the queue 'q' is full");
  run("QLIMIT q MAXLEN 2");
  EXPECT_EQ(drain(), "abc");
}

TEST_F(HeldMessages, AreRestoredWhateverTheirTargetHolds) {
  run_all({"QDELAY z a IN 50 RPUSH q 1", "SET q x"});
  const Bytes payload = broker.client().ask({"DUMP", "z"}).text;
  EXPECT_EQ(run({"RESTORE", "z", "0", payload, "REPLACE"}), "+OK");
  broker.advance(50ms);
  EXPECT_EQ(reason("z", "MEMBER", "a"), wrong_type.substr(1));
  run("DEL q");
  EXPECT_EQ(drain(), "1");
}

TEST_F(HeldMessages, DeadLettersShareTheLineAndAreNotPolled) {
  for (const View upheaval : {"PING", "RENAME zz moved", "SWAPDB 0 1\r\nSWAPDB 0 1", "restart"}) {
    run_all({"FLUSHALL", "QLIMIT q MAXLEN 1 WAIT 100", "XADD q * f 0"});
    kill("zz", "1");
    kill("aa", "2");
    run("QDELAY later m IN 0 XADD q * f 3");
    broker.advance(1ms);
    kill("zz", "4");
    upheaval == "restart" ? broker.restart() : run_all({upheaval});
    EXPECT_EQ(broker.engine().keyspace().next_alarm(), never) << upheaval;
    EXPECT_EQ(reason("aa", "GROUP", "g"), "QFULL the queue 'q' is full");
    broker.connect().run("XADD q * f 5");
    EXPECT_EQ(drain_stream(), "012345") << upheaval;
  }
}

TEST_F(HeldMessages, DeadLettersFollowTheirStreamAndItsCopies) {
  for (const View move : {"MOVE s 1", "COPY s s DB 1", "SWAPDB 0 1"}) {
    run_all({"FLUSHALL", "SELECT 0", "QLIMIT q MAXLEN 0"});
    kill("s", "1");
    run_all({move, "SELECT 1"});
    EXPECT_EQ(drain_stream(), "1") << move;
  }
}

TEST_F(HeldMessages, DeadLettersLetTheNextInWhenTheyGo) {
  const Bytes large(300, 'x');
  for (const View removal :
       {"XACK first g {}", "XDEL first {}", "XCLAIM first g c 0 {} FORCE", "XGROUP DESTROY first g",
        "QPOLICY first g OFF", "QPOLICY first g DEAD other", "DEL first"}) {
    run_all({"FLUSHALL", "QLIMIT q MAXBYTES 500", "XADD q * f " + large});
    kill("first", large);
    kill("second", "2");
    EXPECT_EQ(run("XLEN q"), "1");
    const Bytes id = broker.client().ask({"XRANGE", "first", "-", "+"}).elements.at(0).elements[0].text;
    run_all({fmt::format(fmt::runtime(removal), id)});
    EXPECT_EQ(run("XLEN q"), "2") << removal;
  }
}

TEST_F(HeldMessages, DeadLettersThatAreTooLargeWaitAsideForTheLimit) {
  run("QLIMIT q MAXBYTES 200");
  kill("s", Bytes(400, 'a'));
  kill("s", Bytes(200, 'b'));
  kill("s", "c");
  EXPECT_EQ(drain_stream(), "c");
  broker.restart();
  EXPECT_EQ(reason("s", "GROUP", "g"), too_large);
  run("QLIMIT q MAXBYTES 400");
  EXPECT_EQ(drain_stream(), "b");
  run("QLIMIT q OFF");
  EXPECT_EQ(drain_stream(), "a");
  EXPECT_TRUE(broker.engine().admission().held_lines().empty());
}

}  // namespace
}  // namespace millrace::test
