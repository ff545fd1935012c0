#include "tests/streams/policy_test.h"

namespace millrace::test {
namespace {

class DeadLetterTest : public PolicyTest {
 protected:
  void kill(int first, int last) {
    add(first, last);
    read();
    for (int n = first; n <= last; ++n) ASSERT_EQ(run(fmt::format("XNACK s g FATAL IDS 1 {}", n)), "1");
  }
};

TEST_F(DeadLetterTest, AnEntryDiesWhenItsLastLeaseEnds) {
  policy("LEASE 100 MAXDELIVERIES 2 DEAD d");
  add(1, 1);
  read("a");
  broker.advance(100ms);
  read("b");
  TestClient& undertaker = broker.connect();
  undertaker.run("XREAD BLOCK 0 STREAMS d 0");
  broker.advance(100ms);
  EXPECT_THAT(undertaker.receive(), testing::HasSubstr(letter(1, 2, "maxdeliveries", "b")));
  EXPECT_EQ(rows(), "[]");
  EXPECT_EQ(facts({"dead", "held"}), "1 0");
  EXPECT_EQ(run("XLEN s"), "1");
}

TEST_F(DeadLetterTest, EveryCountedDeliveryChecksTheLimit) {
  policy("MAXDELIVERIES 1 DEAD d");
  add(1, 7);
  read();
  run("XCLAIM s g b 0 1 JUSTID\r\nXCLAIM s g c 0 7 JUSTID");
  expect({
      {"XREADGROUP GROUP g b STREAMS s 0", "[['s', []]]"},
      {"XCLAIM s g b 0 2", "[]"},
      {"XNACK s g FAIL IDS 1 3", "1"},
      {"QLEASE s g a RETRY 5 IDS 1 4", "[1]"},
      {"XGROUP DELCONSUMER s g c", "1"},
      {"XREADGROUP GROUP g b COUNT 1 CLAIM 0 STREAMS s >", nothing},
      {"XAUTOCLAIM s g b 0 0", "['0-0', [], []]"},
      {"XLEN d", "7"},
  });
  EXPECT_THAT(fields_in("d"), testing::HasSubstr(letter(7, 1, "maxdeliveries", "c")));
}

TEST_F(DeadLetterTest, ACrashLoopGetsItsOtherEntriesOnceThePoisonIsDead) {
  policy("MAXDELIVERIES 2 DEAD d");
  add(1, 2);
  read();
  EXPECT_EQ(run("XREADGROUP GROUP g a COUNT 1 STREAMS s 0"), read_of({1}));
  EXPECT_EQ(run("XREADGROUP GROUP g a COUNT 1 STREAMS s 0"), read_of({2}));
  EXPECT_EQ(facts({"dead"}), "1");
}

TEST_F(DeadLetterTest, OneReadCanNameBothAStreamAndItsDeadLetters) {
  policy("MAXDELIVERIES 1 DEAD d");
  run("XGROUP CREATE d g 0 MKSTREAM");
  add(1, 2, "d");
  add(1, 300);
  read();
  EXPECT_EQ(run("XREADGROUP GROUP g a STREAMS d s > 0"), fmt::format("[['d', {}], ['s', []]]", entries({1, 2})));
  EXPECT_EQ(run("XLEN d"), "302");
}

TEST_F(DeadLetterTest, DiscardDropsAndCounts) {
  policy("LEASE 100 MAXDELIVERIES 1 DISCARD");
  add(1, 500);
  read();
  broker.advance(100ms);
  EXPECT_EQ(facts({"dead", "depth"}), "500 0");
}

TEST_F(DeadLetterTest, WithNowhereToGoAFatalEntryIsHeld) {
  policy("LEASE 100");
  kill(1, 1);
  run("XNACK s g SILENT IDS 1 1");
  broker.advance(1h);
  EXPECT_EQ(read("b", "CLAIM 0"), nothing);
  EXPECT_EQ(run("XAUTOCLAIM s g b 0 0"), "['0-0', [], []]");
  EXPECT_EQ(facts({"held", "hold-reason"}), "1 'the policy has neither DEAD nor DISCARD'");
  policy("DEAD d");
  EXPECT_EQ(fields_in("d"), fmt::format("[{}]", letter(1, 1, "fatal", "a")));
}

TEST_F(DeadLetterTest, LettersAreHeldInOrderWhileTheirStreamHasAnotherType) {
  policy("DEAD d");
  run("SET d x");
  kill(1, 2);
  broker.restart();
  EXPECT_EQ(read(), nothing);
  EXPECT_EQ(facts({"held", "hold-reason"}), fmt::format("2 '{}'", wrong_type.substr(1)));
  run("DEL d");
  EXPECT_EQ(fields_in("d"), fmt::format("[{}, {}]", letter(1, 1, "fatal", "a"), letter(2, 1, "fatal", "a")));
}

TEST_F(DeadLetterTest, LettersAreHeldWhileTheirStreamIsFull) {
  policy("DEAD d");
  run("QLIMIT d MAXLEN 1 WAIT 1000");
  kill(1, 2);
  EXPECT_EQ(facts({"dead", "held"}), "1 1");
  EXPECT_THAT(facts({"hold-reason"}), testing::StartsWith("'QFULL"));
  run("XTRIM d MAXLEN 0");
  EXPECT_EQ(facts({"dead", "held", "hold-reason"}), "2 0 nil");
}

TEST_F(DeadLetterTest, AStreamRenamedToItsDeadLettersHoldsThem) {
  policy("DEAD d");
  add(1, 1);
  read();
  EXPECT_EQ(run("RENAME s d\r\nXNACK d g FATAL IDS 1 1\r\nXLEN d\r\nRENAME d s"), "+OK | 1 | 1 | +OK");
  EXPECT_EQ(facts({"dead"}), "1");
}

TEST_F(DeadLetterTest, RedrivePutsTheOriginalBackInOneGroup) {
  policy("DEAD d");
  run("XGROUP CREATE s h 0");
  kill(1, 3);
  run("XREADGROUP GROUP h a NOACK STREAMS s >");
  TestClient& reader = blocked_reader("b", "COUNT 1");
  EXPECT_EQ(run("QREDRIVE s g d COUNT 2"), "[2, 0, 0]");
  EXPECT_EQ(reader.receive(), read_of({1}));
  EXPECT_EQ(rows(), "[['1-0', 'b', 0, 1], ['2-0', '', -1, 0]]");
  EXPECT_EQ(run("XLEN d\r\nXREADGROUP GROUP h a STREAMS s >"), "1 | *nil");
  EXPECT_EQ(run("QREDRIVE s g d IDS 2 1800000000000-2 5-5"), "[1, 0, 1]");
}

TEST_F(DeadLetterTest, RedriveTakesAHundredByDefault) {
  policy("DEAD d");
  kill(1, 101);
  EXPECT_EQ(run("QREDRIVE s g d\r\nQREDRIVE s g d\r\nQREDRIVE s g none"), "[100, 0, 0] | [1, 0, 0] | [0, 0, 0]");
}

TEST_F(DeadLetterTest, RedriveAppendsWhatIsGoneIfNoOtherGroupWouldSeeItTwice) {
  policy("DEAD d");
  kill(1, 3);
  run("XTRIM s MAXLEN 0");
  EXPECT_EQ(run("QREDRIVE s g d COUNT 1"), "[0, 1, 0]");
  run("XGROUP CREATE s h $");
  EXPECT_EQ(run("QREDRIVE s g d\r\nXLEN d"), "[0, 0, 2] | 2");
  EXPECT_EQ(run("QREDRIVE s g d COUNT 1"), "[0, 0, 1]");
  run("QLIMIT s MAXLEN 2");
  EXPECT_EQ(run("QREDRIVE s g d APPEND\r\nXLEN d"), "[0, 1, 1] | 1");
  EXPECT_EQ(fields_in("s"), "[['n', '1'], ['n', '2']]");
}

TEST_F(DeadLetterTest, RedriveInPlaceIgnoresALimit) {
  policy("DEAD d");
  kill(1, 2);
  run("QLIMIT s MAXLEN 1");
  EXPECT_EQ(run("QREDRIVE s g d"), "[2, 0, 0]");
}

TEST_F(DeadLetterTest, RedriveLeavesTheLettersOfOthers) {
  policy("DEAD d");
  run("XADD d 1 not letter\r\nXGROUP CREATE t g 0 MKSTREAM\r\nQPOLICY t g DEAD d\r\nXADD t 1 n 1");
  run("XREADGROUP GROUP g a STREAMS t >\r\nXNACK t g FATAL IDS 1 1");
  kill(1, 1);
  EXPECT_EQ(run("QREDRIVE s g d IDS 1 1\r\nQREDRIVE s g d COUNT 1\r\nXLEN d"), "[0, 0, 1] | [1, 0, 0] | 2");
  EXPECT_EQ(run("RENAME t u\r\nQREDRIVE u g d\r\nXLEN d"), "+OK | [1, 0, 0] | 1");
}

TEST_F(DeadLetterTest, AfterARenameAppendBringsBackWhatIsGone) {
  policy("DEAD d");
  kill(1, 1);
  run("XDEL s 1\r\nRENAME s t");
  EXPECT_EQ(run("QREDRIVE t g d\r\nQREDRIVE t g d APPEND"), "[0, 0, 0] | [0, 1, 0]");
}

TEST_F(DeadLetterTest, RedriveDoesNotMistakeANewEntryForTheOriginal) {
  policy("DEAD d");
  kill(1, 1);
  run("DEL s\r\nXADD s 1 other job\r\nXGROUP CREATE s g $\r\nQPOLICY s g DEAD d");
  EXPECT_EQ(run("QREDRIVE s g d"), "[0, 1, 0]");
  EXPECT_EQ(fields_in("s"), "[['other', 'job'], ['n', '1']]");
}

TEST_F(DeadLetterTest, ABadRedriveNamesItsFault) {
  EXPECT_EQ(run("QREDRIVE s g d"), "-ERR consumer group 'g' has no policy: set one with QPOLICY");
  policy("DEAD d");
  run("SET text x");
  expect({
      {"QREDRIVE s g s", "-ERR the dead-letter stream must not be the stream itself"},
      {"QREDRIVE s g text", wrong_type},
      {"QREDRIVE s g d COUNT 0", "-ERR COUNT must be an integer of 1 or more"},
      {"QREDRIVE s g d COUNT 1 IDS 1 1", "-ERR give only one COUNT or IDS"},
      {"QREDRIVE s g d ALL", "-ERR unknown QREDRIVE option 'ALL'"},
  });
}

}  // namespace
}  // namespace millrace::test
