#include <set>

#include "broker/engine/engine.h"
#include "tests/streams/policy_test.h"

namespace millrace::test {
namespace {

using LeaseTest = PolicyTest;

TEST_F(LeaseTest, ABadPolicyNamesItsFaultAndChangesNothing) {
  policy("lease 5 backoff 1 2 maxdeliveries 3 dead d orderby k maxpending 0 rate 4 6");
  expect({
      {"QPOLICY s other LEASE 1", "-NOGROUP No such key 's' or consumer group 'other'"},
      {"QPOLICY none g LEASE 1", "-NOGROUP No such key 'none' or consumer group 'g'"},
      {"QPOLICY s g LEASE 0", "-ERR LEASE must be an integer from 1 to 4294967295"},
      {"QPOLICY s g LEASE 30s", "-ERR LEASE must be an integer from 1 to 4294967295, not '30s'"},
      {"QPOLICY s g LEASE", "-ERR LEASE needs a value"},
      {"QPOLICY s g LEASE 1 LEASE 2", "-ERR LEASE is given twice"},
      {"QPOLICY s g BACKOFF 10 5", "-ERR BACKOFF max must be an integer from 10 to 4294967295"},
      {"QPOLICY s g BACKOFF 10", "-ERR BACKOFF max needs a value"},
      {"QPOLICY s g MAXDELIVERIES 0 DISCARD", "-ERR MAXDELIVERIES must be an integer of 1 or more"},
      {"QPOLICY s g MAXDELIVERIES 3",
       "-ERR MAXDELIVERIES needs DEAD key, or DISCARD to drop what runs out of deliveries"},
      {"QPOLICY s g DEAD d DISCARD", "-ERR DEAD and DISCARD cannot be combined"},
      {"QPOLICY s g DEAD s", "-ERR DEAD must not be the stream itself"},
      {"QPOLICY s g MAXPENDING -1", "-ERR MAXPENDING must be an integer of 0 or more"},
      {"QPOLICY s g RATE 0 1", "-ERR RATE count must be an integer from 1 to 1000000000"},
      {"QPOLICY s g OFF LEASE 1", "-ERR OFF cannot be combined with other options"},
      {"QPOLICY s g LEESE 1", "-ERR unknown QPOLICY option 'LEESE'"},
      {"COMMAND GETKEYS QPOLICY s g ORDERBY DEAD DEAD d", "['s', 'd']"},
      {"COMMAND GETKEYS QREDRIVE s g d COUNT 1", "['s', 'd']"},
  });
  EXPECT_EQ(facts({"policy"}),
            "['LEASE', '5', 'BACKOFF', '1', '2', 'MAXDELIVERIES', '3', 'DEAD', 'd', 'ORDERBY', 'k', 'MAXPENDING', '0', "
            "'RATE', '4', '6']");
}

TEST_F(LeaseTest, ABadQleaseNamesItsFault) {
  EXPECT_EQ(run("QLEASE s g a EXTEND 1 IDS 1 1"), "-ERR consumer group 'g' has no policy: set one with QPOLICY");
  policy("LEASE 100");
  expect({
      {"QLEASE s g a RENEW 1 IDS 1 1", "-ERR expected EXTEND or RETRY after the consumer"},
      {"QLEASE s g a EXTEND 0 IDS 1 1", "-ERR EXTEND must be an integer from 1 to 4294967295"},
      {"QLEASE s g a RETRY 0 ID 1 1", "-ERR expected IDS, a count and that many ids"},
      {"QLEASE s g a RETRY 0 IDS 2 1", "-ERR there are fewer ids than the IDS count says"},
      {"QLEASE s g a RETRY 0 IDS 1 1 2", "-ERR there are more ids than the IDS count says"},
      {"QLEASE s g a RETRY 0 IDS 1 x", invalid_id},
  });
}

TEST_F(LeaseTest, APolicyIsReplacedWholeAndSettingItAgainChangesNothing) {
  policy("LEASE 100 MAXPENDING 5");
  add(1, 1);
  read();
  broker.advance(60ms);
  const uint64_t effects = broker.engine().keyspace().stats().effects;
  policy("MAXPENDING 5 LEASE 100");
  EXPECT_EQ(broker.engine().keyspace().stats().effects, effects);
  policy("LEASE 100");
  broker.advance(40ms);
  EXPECT_EQ(facts({"policy", "ready"}), "['LEASE', '100'] 1");
}

TEST_F(LeaseTest, APolicyFollowsRenameAndDiesWithItsGroup) {
  policy("LEASE 100");
  add(1, 1);
  read();
  run("RENAME s t");
  broker.advance(100ms);
  EXPECT_EQ(run("XREADGROUP GROUP g b STREAMS t >"), read_of({1}, "t"));
  run("RENAME t s\r\nXGROUP DESTROY s g\r\nXGROUP CREATE s g 0");
  read();
  broker.advance(1h);
  EXPECT_EQ(facts({"policy", "leased"}), "nil 1");
}

TEST_F(LeaseTest, WithThePolicyOffAGroupIsAStockOneAgain) {
  policy("LEASE 100 BACKOFF 5000 5000");
  add(1, 2);
  read();
  run("XNACK s g FAIL IDS 1 1");
  policy("OFF");
  broker.advance(1s);
  EXPECT_EQ(read(), nothing);
  EXPECT_EQ(rows(), "[['1-0', '', -1, 1], ['2-0', 'a', 1000, 1]]");
  EXPECT_EQ(run("XAUTOCLAIM s g b 5000 0 JUSTID"), "['0-0', ['1-0'], []]");
}

TEST_F(LeaseTest, AJobThatOutlivesItsLeaseComesAgainBeforeNewOnes) {
  policy("LEASE 100");
  add(1, 3);
  EXPECT_EQ(read("a", "COUNT 2"), read_of({1, 2}));
  run("XACK s g 2");
  broker.advance(99ms);
  EXPECT_EQ(rows(), "[['1-0', 'a', 99, 1]]");
  broker.advance(1ms);
  EXPECT_EQ(rows(), "[['1-0', '', -1, 1]]");
  EXPECT_EQ(read("b"), read_of({1, 3}));
  EXPECT_EQ(rows(), "[['1-0', 'b', 0, 2], ['3-0', 'b', 0, 1]]");
}

TEST_F(LeaseTest, WithoutLeaseAnEntryStaysWithItsConsumer) {
  policy("MAXPENDING 10");
  add(1, 1);
  read();
  broker.advance(2400h);
  EXPECT_EQ(read("b"), nothing);
}

TEST_F(LeaseTest, BackoffDoublesUpToItsCapLessAFifthAtMost) {
  policy("LEASE 10 BACKOFF 100 500");
  add(1, 1);
  read();
  std::set<int> shortfalls;
  for (const int full : {100, 200, 400, 500, 500, 500}) {
    broker.advance(10ms);
    EXPECT_EQ(facts({"leased", "backoff", "ready"}), "0 1 0");
    TestClient& reader = blocked_reader("b");
    int waited = 0;
    for (; reader.receive().empty() && waited <= full; ++waited) broker.advance(1ms);
    EXPECT_THAT(waited, testing::AllOf(testing::Ge(full * 4 / 5), testing::Le(full)));
    shortfalls.insert(full - waited);
  }
  EXPECT_GT(shortfalls.size(), 3);
}

TEST_F(LeaseTest, BackoffDoesNotOverflow) {
  policy("BACKOFF 4294967295 4294967295");
  add(1, 1);
  read();
  run("XNACK s g FAIL IDS 1 1 RETRYCOUNT 9000000000000000000");
  broker.advance(24h * 39);
  EXPECT_EQ(read(), nothing);
  broker.advance(24h * 11);
  EXPECT_EQ(read(), read_of({1}));
}

TEST_F(LeaseTest, EachBlockedReaderWakesForItsRetry) {
  policy("LEASE 1000");
  add(1, 2);
  read();
  TestClient& first = blocked_reader("b", "COUNT 1");
  TestClient& second = blocked_reader("c", "COUNT 1");
  run("QLEASE s g a RETRY 50 IDS 1 2\r\nQLEASE s g a RETRY 20 IDS 1 1");
  broker.advance(19ms);
  EXPECT_EQ(first.receive(), "");
  broker.advance(1ms);
  EXPECT_EQ(first.receive(), read_of({1}));
  broker.advance(29ms);
  EXPECT_EQ(second.receive(), "");
  broker.advance(1ms);
  EXPECT_EQ(second.receive(), read_of({2}));
}

TEST_F(LeaseTest, QleaseChecksTheOwner) {
  policy("LEASE 100");
  add(1, 2);
  read("a", "COUNT 1");
  read("b");
  broker.advance(90ms);
  EXPECT_EQ(run("QLEASE s g a EXTEND 500 IDS 3 1 2 3"), "[1, 0, -1]");
  EXPECT_EQ(run("QLEASE s g stranger RETRY 0 IDS 1 1"), "[0]");
  broker.advance(499ms);
  EXPECT_EQ(rows(), "[['1-0', 'a', 499, 1], ['2-0', '', -1, 1]]");
  EXPECT_EQ(run("QLEASE s g b EXTEND 500 IDS 1 2"), "[0]");
  EXPECT_EQ(run("QLEASE s g a EXTEND 10 IDS 1 1"), "[1]");
  broker.advance(10ms);
  EXPECT_EQ(facts({"leased", "ready"}), "0 2");
}

TEST_F(LeaseTest, XclaimRenewsALeaseAndCanStealOne) {
  policy("LEASE 100");
  add(1, 1);
  read();
  broker.advance(90ms);
  EXPECT_EQ(run("XCLAIM s g b 0 1 JUSTID"), "['1-0']");
  broker.advance(99ms);
  EXPECT_EQ(rows(), "[['1-0', 'b', 99, 1]]");
  broker.advance(1ms);
  EXPECT_EQ(facts({"ready"}), "1");
}

TEST_F(LeaseTest, XnackHasThreeOutcomes) {
  policy("LEASE 100 BACKOFF 1000 1000 DEAD d");
  add(1, 3);
  read();
  EXPECT_EQ(run("XNACK s g SILENT IDS 1 1\r\nXNACK s g FAIL IDS 1 2\r\nXNACK s g FATAL IDS 1 3"), "1 | 1 | 1");
  EXPECT_EQ(rows(), "[['1-0', '', -1, 0], ['2-0', '', -1, 1]]");
  EXPECT_EQ(facts({"ready", "backoff", "dead"}), "1 1 1");
  EXPECT_EQ(fields_in("d"), fmt::format("[{}]", letter(3, 1, "fatal", "a")));
  EXPECT_EQ(read(), read_of({1}));
}

TEST_F(LeaseTest, ALateXackCancelsTheRetryUnlessTheEntryIsDead) {
  policy("LEASE 100 BACKOFF 50 50 MAXDELIVERIES 2 DEAD d");
  add(1, 2);
  read();
  broker.advance(100ms);
  EXPECT_EQ(run("XACK s g 1"), "1");
  broker.advance(50ms);
  EXPECT_EQ(read("b"), read_of({2}));
  broker.advance(100ms);
  EXPECT_EQ(run("XACK s g 2"), "0");
}

TEST_F(LeaseTest, ReapersSkipEntriesInBackoffUnlessForced) {
  policy("LEASE 100 BACKOFF 1000 1000");
  add(1, 2);
  read();
  run("XNACK s g FAIL IDS 1 1\r\nXNACK s g SILENT IDS 1 2");
  expect({
      {"XCLAIM s g b 0 1 JUSTID", "[]"},
      {"XAUTOCLAIM s g b 9999 0 JUSTID", "['0-0', ['2-0'], []]"},
      {"XREADGROUP GROUP g c CLAIM 0 STREAMS s >", "[['s', [['2-0', ['n', '2'], 0, 0]]]]"},
      {"XCLAIM s g b 0 1 JUSTID FORCE", "['1-0']"},
  });
  broker.advance(100ms);
  EXPECT_EQ(facts({"leased", "backoff"}), "0 2");
}

TEST_F(LeaseTest, ClaimFindsAnIdleEntryWhateverItsDeadline) {
  policy("LEASE 100");
  add(1, 2);
  read();
  run("QLEASE s g a EXTEND 9000 IDS 1 1");
  broker.advance(50ms);
  run("QLEASE s g a EXTEND 1000 IDS 1 2");
  EXPECT_EQ(read("b", "CLAIM 50"), "[['s', [['1-0', ['n', '1'], 50, 1]]]]");
}

TEST_F(LeaseTest, ARewindDoesNotLeaseAnEntryTwice) {
  policy("LEASE 100");
  add(1, 3);
  read();
  run("XACK s g 1\r\nXNACK s g SILENT IDS 1 3\r\nXGROUP SETID s g 0");
  EXPECT_EQ(read("b"), read_of({3, 1}));
  EXPECT_EQ(read("c"), nothing);
}

TEST_F(LeaseTest, DelconsumerReleasesItsEntries) {
  policy("LEASE 100 BACKOFF 1000 1000");
  add(1, 2);
  read();
  TestClient& reader = blocked_reader("b");
  EXPECT_EQ(run("XGROUP DELCONSUMER s g a"), "2");
  EXPECT_EQ(reader.receive(), read_of({1, 2}));
}

TEST_F(LeaseTest, NoackTakesNoLease) {
  policy("LEASE 100 MAXPENDING 1");
  add(1, 3);
  read();
  broker.advance(100ms);
  EXPECT_EQ(read("b", "NOACK"), read_of({1, 2, 3}));
  EXPECT_EQ(rows(), "[]");
}

TEST_F(LeaseTest, AnEntryThatIsGoneIsCountedAsLostWhenItIsNextDue) {
  policy("LEASE 100");
  add(1, 4);
  read();
  run("QLEASE s g a RETRY 10 IDS 1 2\r\nXDEL s 3\r\nXTRIM s MAXLEN 1");
  EXPECT_EQ(facts({"lost"}), "0");
  broker.advance(10ms);
  EXPECT_EQ(read(), nothing);
  EXPECT_EQ(facts({"lost"}), "1");
  broker.advance(90ms);
  EXPECT_EQ(facts({"lost", "ready"}), "3 1");
}

TEST_F(LeaseTest, LeasesIgnoreStepsOfTheWallClock) {
  policy("LEASE 100");
  add(1, 1);
  for (const auto step : {1h, -5h}) {
    EXPECT_EQ(read(), read_of({1}));
    broker.clock.wall_step += step;
    broker.advance(99ms);
    EXPECT_EQ(facts({"leased"}), "1");
    broker.advance(1ms);
    EXPECT_EQ(facts({"leased"}), "0");
  }
}

TEST_F(LeaseTest, ARestartGivesLeasesInFullButKeepsBackoffDeadlines) {
  policy("LEASE 100");
  add(1, 3);
  read();
  run("QLEASE s g a EXTEND 300 IDS 1 2\r\nQLEASE s g a RETRY 10500 IDS 1 3");
  broker.advance(90ms);
  broker.compact();
  broker.restart(10s);
  const auto states_after = [&](Duration time) {
    broker.advance(time);
    return facts({"leased", "backoff", "ready"});
  };
  EXPECT_EQ(states_after(99ms), "2 1 0");
  EXPECT_EQ(states_after(1ms), "1 1 1");
  EXPECT_EQ(states_after(199ms), "1 1 1");
  EXPECT_EQ(states_after(1ms), "0 1 2");
  EXPECT_EQ(states_after(109ms), "0 1 2");
  EXPECT_EQ(states_after(1ms), "0 0 3");
}

TEST_F(LeaseTest, ALeaseIsNoLongerAfterARestartWithTheClockSetBack) {
  policy("LEASE 100");
  add(1, 2);
  read();
  run("QLEASE s g a EXTEND 200 IDS 1 2");
  broker.clock.wall_step = -1h;
  broker.restart();
  broker.advance(100ms);
  EXPECT_EQ(facts({"leased"}), "1");
  broker.advance(100ms);
  EXPECT_EQ(facts({"leased"}), "0");
}

TEST_F(LeaseTest, ARenewalOfTheSameLengthIsNotLogged) {
  policy("LEASE 100");
  add(1, 1);
  read();
  const auto effects_of = [&](View request) {
    broker.advance(90ms);
    const uint64_t before = broker.engine().keyspace().stats().effects;
    EXPECT_EQ(run(request), "[1]");
    return broker.engine().keyspace().stats().effects - before;
  };
  EXPECT_EQ(effects_of("QLEASE s g a EXTEND 100 IDS 1 1"), 0);
  EXPECT_EQ(effects_of("QLEASE s g a EXTEND 150 IDS 1 1"), 1);
  EXPECT_EQ(effects_of("QLEASE s g a EXTEND 150 IDS 1 1"), 0);
  broker.restart();
  broker.advance(149ms);
  EXPECT_EQ(facts({"leased"}), "1");
}

TEST_F(LeaseTest, APolicyGivesPendingEntriesAFreshLease) {
  add(1, 1);
  read();
  broker.advance(1h);
  policy("LEASE 100");
  broker.advance(99ms);
  EXPECT_EQ(read("b"), nothing);
  broker.advance(1ms);
  EXPECT_EQ(read("b"), read_of({1}));
}

TEST_F(LeaseTest, EachGroupHasItsOwnTimes) {
  run("XGROUP CREATE s h 0\r\nQPOLICY s h LEASE 50");
  policy("LEASE 100");
  add(1, 1);
  read();
  run("XREADGROUP GROUP h a STREAMS s >");
  broker.advance(50ms);
  EXPECT_EQ(run("XREADGROUP GROUP h a STREAMS s >"), read_of({1}));
  EXPECT_EQ(read(), nothing);
  run("XGROUP DESTROY s h");
  broker.advance(50ms);
  EXPECT_EQ(read(), read_of({1}));
}

TEST_F(LeaseTest, MaxpendingCapsTheLeasedEntriesAndZeroPauses) {
  policy("LEASE 100 BACKOFF 5000 5000 MAXPENDING 2");
  add(1, 6);
  EXPECT_EQ(read(), read_of({1, 2}));
  TestClient& reader = blocked_reader("b");
  run("XACK s g 1");
  EXPECT_EQ(reader.receive(), read_of({3}));
  TestClient& another = blocked_reader("b");
  broker.advance(100ms);
  EXPECT_EQ(another.receive(), read_of({4, 5}));

  policy("MAXPENDING 0");
  run("XACK s g 4 5");
  broker.advance(5s);
  EXPECT_EQ(run("XAUTOCLAIM s g b 0 0 JUSTID"), "['0-0', [], []]");
  TestClient& paused = blocked_reader("b");
  policy("MAXPENDING 5");
  EXPECT_THAT(paused.receive(), testing::AnyOf(read_of({2, 3, 6}), read_of({3, 2, 6})));
}

TEST_F(LeaseTest, RateIsATokenBucketOverAllDeliveries) {
  policy("RATE 3 300");
  add(1, 20);
  EXPECT_EQ(read(), read_of({1, 2, 3}));
  run("XNACK s g FAIL IDS 1 2");
  TestClient& first = blocked_reader("b");
  TestClient& second = blocked_reader("c");
  broker.advance(99ms);
  EXPECT_EQ(first.receive(), "");
  broker.advance(1ms);
  EXPECT_EQ(first.receive(), read_of({2}));
  broker.advance(100ms);
  EXPECT_EQ(second.receive(), read_of({4}));
  broker.advance(1h);
  EXPECT_EQ(read(), read_of({5, 6, 7}));
}

TEST_F(LeaseTest, AllOfItWorksInATransactionAndAScript) {
  add(1, 2);
  EXPECT_EQ(
      run("MULTI\r\nQPOLICY s g LEASE 100 DEAD d\r\nXREADGROUP GROUP g a COUNT 1 STREAMS s >\r\n"
          "XNACK s g FATAL IDS 1 1\r\nXLEN d\r\nQREDRIVE s g d\r\nEXEC"),
      fmt::format("+OK | +QUEUED | +QUEUED | +QUEUED | +QUEUED | +QUEUED | [+OK, {}, 1, 1, [1, 0, 0]]", read_of({1})));
  read();
  const View finish_if_mine =
      "if redis.call('QLEASE', KEYS[1], 'g', ARGV[1], 'EXTEND', 100, 'IDS', 1, '1-0')[1] ~= 1 then return -1 end "
      "return redis.call('XACK', KEYS[1], 'g', '1-0')";
  EXPECT_EQ(run({"EVAL", finish_if_mine, "1", "s", "b"}), "-1");
  EXPECT_EQ(run({"EVAL", finish_if_mine, "1", "s", "a"}), "1");
}

}  // namespace
}  // namespace millrace::test
