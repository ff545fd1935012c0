#include "streams/parking.h"
#include "tests/streams/policy_test.h"

namespace millrace::test {
namespace {

class OrderingTest : public PolicyTest {
 protected:
  /// Adds an entry for each letter, with that as its field k. They are numbered on from 1.
  void add_keyed(View keys) {
    Bytes requests;
    for (const char key : keys) requests += fmt::format("XADD s {} k {}\r\n", ++added, key);
    run(requests);
  }
  /// The numbers of the entries that a read gets.
  Bytes numbers_read(View count = "0") {
    const Resp reply = broker.client().ask({"XREADGROUP", "GROUP", "g", "a", "COUNT", count, "STREAMS", "s", ">"});
    std::vector<int> numbers;
    if (!reply.null) {
      for (const Resp& entry : reply.elements[0].elements[1].elements)
        numbers.push_back(std::stoi(entry.elements[0].text));
    }
    return fmt::format("{}", fmt::join(numbers, " "));
  }

  int added = 0;
};

TEST_F(OrderingTest, OneEntryOfEachValueIsPendingAndTheRestAreParked) {
  policy("ORDERBY k");
  add_keyed("xxyxyz");
  EXPECT_EQ(numbers_read(), "1 3 6");
  EXPECT_EQ(run("XINFO GROUPS s"),
            "[['name', 'g', 'consumers', 1, 'pending', 3, 'last-delivered-id', '6-0', 'entries-read', 6, 'lag', 3]]");
  broker.restart();
  EXPECT_EQ(facts({"parked", "depth"}), "3 6");
  run("XACK s g 3 1");
  EXPECT_EQ(run("XACK s g 2"), "0");
  add_keyed("yw");
  EXPECT_EQ(numbers_read("1"), "2");
  EXPECT_EQ(numbers_read(), "5 8");
  run("XACK s g 2 5");
  EXPECT_EQ(numbers_read(), "4 7");
}

TEST_F(OrderingTest, AnAcknowledgementWakesABlockedReader) {
  policy("ORDERBY k");
  add_keyed("x");
  read();
  TestClient& reader = blocked_reader("b");
  add_keyed("x");
  EXPECT_EQ(reader.receive(), "");
  run("XACK s g 1");
  EXPECT_EQ(reader.receive(), "[['s', [['2-0', ['k', 'x']]]]]");
}

TEST_F(OrderingTest, ARetryKeepsItsValueBlockedUntilItDies) {
  policy("ORDERBY k LEASE 100 BACKOFF 50 50 MAXDELIVERIES 2 DEAD d");
  add_keyed("xx");
  EXPECT_EQ(numbers_read(), "1");
  broker.advance(100ms);
  EXPECT_EQ(numbers_read(), "");
  broker.advance(50ms);
  EXPECT_EQ(numbers_read(), "1");
  broker.advance(100ms);
  EXPECT_EQ(numbers_read(), "2");
}

TEST_F(OrderingTest, AReadThatKillsTheHolderDoesNotBlockPastTheNextEntry) {
  policy("ORDERBY k MAXDELIVERIES 1 DEAD d");
  add_keyed("xx");
  numbers_read();
  EXPECT_EQ(read("b", "BLOCK 0 CLAIM 0"), "[['s', [['2-0', ['k', 'x'], 0, 0]]]]");
}

TEST_F(OrderingTest, ABlockedReadGetsPastAnyNumberOfDeletedEntries) {
  policy("ORDERBY k");
  add_keyed(Bytes(9000, 'x'));
  numbers_read();
  run("XTRIM s MAXLEN 1\r\nXACK s g 1");
  EXPECT_EQ(read("b", "BLOCK 0"), "[['s', [['9000-0', ['k', 'x']]]]]");
}

TEST_F(OrderingTest, ARedrivenEntryWaitsBehindTheHolder) {
  policy("ORDERBY k DEAD d");
  add_keyed("xxx");
  numbers_read();
  run("XNACK s g FATAL IDS 1 1");
  EXPECT_EQ(numbers_read(), "2");
  EXPECT_EQ(run("QREDRIVE s g d"), "[1, 0, 0]");
  EXPECT_EQ(numbers_read(), "");
  run("XACK s g 2");
  EXPECT_EQ(numbers_read(), "1");
  run("XNACK s g FATAL IDS 1 1\r\nQREDRIVE s g d");
  EXPECT_EQ(numbers_read(), "1");
  run("XACK s g 1");
  EXPECT_EQ(numbers_read(), "3");
}

TEST_F(OrderingTest, EntriesWithoutTheFieldAreUnorderedAndTheFirstOfTwoCounts) {
  policy("ORDERBY k");
  run("XADD s 1 j k\r\nXADD s 2 j k\r\nXADD s 3 k x k y\r\nXADD s 4 k y\r\nXADD s 5 j 1 k x");
  run("XADD s 6 k \"\"\r\nXADD s 7 k \"\"");
  EXPECT_EQ(numbers_read(), "1 2 3 4 6");
}

TEST_F(OrderingTest, DeletedEntriesDoNotBlockTheirValue) {
  policy("ORDERBY k LEASE 100");
  add_keyed("xxx");
  numbers_read();
  run("XDEL s 1 2");
  broker.advance(100ms);
  EXPECT_EQ(numbers_read(), "3");
  EXPECT_EQ(facts({"lost", "parked"}), "2 0");
}

TEST_F(OrderingTest, ForceCannotMakeTwoOfAValuePending) {
  policy("ORDERBY k");
  add_keyed("xx");
  numbers_read();
  EXPECT_EQ(run("XCLAIM s g b 0 2 FORCE\r\nXNACK s g FAIL IDS 1 2 FORCE"), "[] | 0");
  EXPECT_EQ(run("XACK s g 1\r\nXCLAIM s g b 0 2 FORCE JUSTID"), "1 | ['2-0']");
  EXPECT_EQ(facts({"parked", "leased"}), "0 1");
}

TEST_F(OrderingTest, ItChangesOnlyWhileNothingIsPendingOrParked) {
  constexpr View refusal =
      "-ERR ORDERBY can be set, changed or removed only while the group has nothing pending or parked";
  add_keyed("xxx");
  numbers_read("1");
  EXPECT_EQ(run("QPOLICY s g ORDERBY k"), refusal);
  run("XACK s g 1");
  policy("ORDERBY k");
  numbers_read();
  policy("ORDERBY k LEASE 100");
  run("XACK s g 2");
  expect({{"QPOLICY s g ORDERBY j", refusal}, {"QPOLICY s g LEASE 100", refusal}, {"QPOLICY s g OFF", refusal}});
  run("XGROUP SETID s g 2");
  EXPECT_EQ(facts({"parked"}), "0");
  policy("OFF");
  EXPECT_EQ(numbers_read(), "3");
}

TEST_F(OrderingTest, NoackIsRefused) {
  policy("ORDERBY k");
  EXPECT_THAT(read("a", "NOACK"), testing::StartsWith("-ERR NOACK cannot be used on a group with ORDERBY"));
}

TEST_F(OrderingTest, PastItsLookAheadOneValueStallsTheRest) {
  policy("ORDERBY k");
  const View fill = "for i = 1, ARGV[1] do redis.call('XADD', 's', i, 'k', 'x') end";
  added = streams::Parking::capacity + 2;
  run({"EVAL", fill, "0", std::to_string(added)});
  add_keyed("y");
  EXPECT_EQ(numbers_read(), "1");
  EXPECT_EQ(facts({"parked", "stalled"}), "100000 1");
  run("XACK s g 1");
  EXPECT_EQ(numbers_read(), "2 100003");
  run("DEL s");
}

using RetentionTest = OrderingTest;

TEST_F(RetentionTest, ParkedEntriesCountAsUnacknowledged) {
  policy("ORDERBY k");
  run("QLIMIT s MAXLEN 3 DELACKED");
  add_keyed("xxx");
  numbers_read();
  EXPECT_THAT(run("XADD s * k y"), testing::StartsWith("-QFULL"));
  EXPECT_EQ(run("XACK s g 1\r\nXLEN s\r\nXTRIM s MAXLEN 0 ACKED"), "1 | 2 | 0");
}

TEST_F(RetentionTest, DelackedDeletesWhatEveryGroupHasAcknowledgedAndKeepsTheLag) {
  run("XGROUP CREATE s h 0\r\nQLIMIT s DELACKED");
  add(1, 4);
  read("a", "COUNT 3");
  EXPECT_EQ(run("XACK s g 1 2 3\r\nXLEN s"), "3 | 4");
  run("XREADGROUP GROUP h a COUNT 3 STREAMS s >\r\nXACK s h 3");
  EXPECT_EQ(run("XRANGE s - +"), entries({1, 2, 4}));
  EXPECT_THAT(run("XINFO GROUPS s"), testing::EndsWith("'entries-read', 3, 'lag', 1]]"));
  EXPECT_EQ(run("XGROUP DESTROY s h\r\nXLEN s"), "1 | 1");
  EXPECT_EQ(read("a", "NOACK"), read_of({4}));
  EXPECT_EQ(run("XLEN s"), "0");
}

TEST_F(RetentionTest, DelackedDeletesWhatWasAcknowledgedBeforeItButNothingWithoutGroups) {
  add(1, 5);
  read("a", "COUNT 4");
  run("XACK s g 1 3\r\nQLIMIT s DELACKED");
  EXPECT_EQ(run("XRANGE s - +"), entries({2, 4, 5}));
  EXPECT_EQ(run("XGROUP DESTROY s g\r\nQLIMIT s MAXLEN 9 DELACKED\r\nXLEN s"), "1 | +OK | 3");
}

TEST_F(RetentionTest, DelconsumerAcknowledgesNothing) {
  run("QLIMIT s DELACKED");
  add(1, 1);
  read();
  EXPECT_EQ(run("XGROUP DELCONSUMER s g a\r\nXGROUP SETID s g 0"), "1 | +OK");
  EXPECT_EQ(read(), read_of({1}));
}

TEST_F(RetentionTest, TheBacklogIsThatOfTheGroupFurthestBehind) {
  run("XGROUP CREATE s abandoned 0\r\nXADD s 1000 f 1234567890\r\nXADD s 2000 f 1\r\nXADD s 3000 f 12");
  read();
  run("XACK s g 2000");
  const auto is_about = [&](View part) { EXPECT_THAT(run("QINFO s"), testing::HasSubstr(part)); };
  is_about("'depth', 3, 'bytes', 25");
  is_about("'slowest-group', 'abandoned'");
  run("XGROUP DESTROY s abandoned");
  is_about("'depth', 2, 'bytes', 20");
  run("XACK s g 1000");
  is_about(fmt::format("'oldest-age', {}", FakeClock::start - 3000));
}

}  // namespace
}  // namespace millrace::test
