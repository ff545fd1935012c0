#include "broker/engine/engine.h"
#include "tests/delay/scheduling.h"

namespace millrace::test {
namespace {

using Recurring = SchedulingTest;

TEST_F(Recurring, EveryDoesNotDrift) {
  EXPECT_EQ(schedule("EVERY 100"), "'job'");
  pass(390ms, 130ms);
  EXPECT_EQ(fired(), (Times{100, 200, 300}));
  EXPECT_EQ(score(), 400);
}

TEST_F(Recurring, InOrAtGivesTheFirstTick) {
  schedule("EVERY 100 IN 30");
  pass(200ms, 10ms);
  EXPECT_EQ(fired(), (Times{30, 130}));
  schedule("AT 1800000090500 CRON '* * * * *'");
  pass(2min, 10s);
  EXPECT_EQ(fired(), (Times{90'500, 120'000}));
}

TEST_F(Recurring, APastAtFiresOnceAndAnchorsTheGrid) {
  schedule("AT 1700000000030 EVERY 100 MISSED ALL");
  pass(200ms, 10ms);
  EXPECT_EQ(fired(), (Times{1'700'000'000'030 - start, 30, 130}));
  EXPECT_EQ(fact("missed"), "0");
}

TEST_F(Recurring, OptionsComeInAnyOrderAndCase) {
  EXPECT_EQ(run("QDELAY later job stamp due missed all until 1900000000000 times 3 tz Asia/Tokyo cron @daily nx "
                "xadd s * f v"),
            "'job'");
  EXPECT_EQ(score(), 7 * hour);
  EXPECT_EQ(fact("rule"),
            "['CRON', '@daily', 'TZ', 'Asia/Tokyo', 'TIMES', '3', 'UNTIL', '1900000000000', 'MISSED', 'ALL', 'STAMP', "
            "'due']");
}

TEST_F(Recurring, AWrongOptionIsNamedAndChangesNothing) {
  schedule("EVERY 100");
  const Bytes before = broker.dump();
  const std::vector<std::pair<View, View>> refusals{
      {"EVERY 9", "EVERY must be an integer of 10 or more"},
      {"EVERY 1s", "EVERY must be an integer of 10 or more, not '1s'"},
      {"EVERY 9223372036854775807", "EVERY must be an integer from 10 to 9007199254740992"},
      {"EVERY 9007199254740992", "the due time is out of range"},
      {"EVERY 10 EVERY 20", "EVERY is given twice"},
      {"EVERY 10 CRON @daily", "EVERY and CRON cannot be combined"},
      {"EVERY 10 TZ UTC", "TZ needs CRON"},
      {"EVERY 10 TIMES 0", "TIMES must be an integer of 1 or more"},
      {"EVERY 10 UNTIL 1900000000", "UNTIL takes a Unix time in milliseconds, not seconds"},
      {"EVERY 10 UNTIL 1800000000009", "UNTIL is before the next tick, 1800000000010"},
      {"EVERY 10 MISSED SOME", "MISSED takes ONCE, SKIP or ALL, not 'SOME'"},
      {"EVERY 10 STAMP due", "STAMP needs XADD"},
      {"EVERY 10 STAMP ''", "STAMP must not be empty"},
      {"IN 10 TIMES 2", "TIMES needs EVERY or CRON"},
      {"IN 10 UNTIL 1900000000000", "UNTIL needs EVERY or CRON"},
      {"IN 10 MISSED ONCE", "MISSED needs EVERY or CRON"},
      {"CRON '0 25 * * *'", "bad cron expression: '25' in the hour field is not a number from 0 to 23"},
      {"CRON ''", "bad cron expression: it needs 5 or 6 fields, and has 0"},
      {"CRON 0 9 * * *", "bad cron expression: it needs 5 or 6 fields, and has 1"},
      {"CRON '0 0 31 2 *'", "bad cron expression: it never matches, as day-of-month '31' is not in month '2'"},
      {"CRON @daily TZ Mars/Olympus", "unknown time zone 'Mars/Olympus'"},
      {"CRON @daily TZ ''", "TZ must not be empty"},
      {"TZ UTC CORN @daily", "syntax error: 'CORN' is not an option, or LPUSH, RPUSH, XADD, PUBLISH or SPUBLISH"},
  };
  for (const auto& [options, error] : refusals) {
    EXPECT_EQ(run(fmt::format("QDELAY later job {} RPUSH q x", options)), fmt::format("-ERR {}", error));
  }
  EXPECT_EQ(run("QDELAY later job EVERY 10 TIMES 2 UNTIL"), "-ERR UNTIL needs a value");
  EXPECT_EQ(run("QDELAY later job EVERY 10 TIMES 2"), "-ERR syntax error: the command to schedule is missing");
  EXPECT_EQ(broker.dump(), before);
}

TEST_F(Recurring, TimesCountsFiringsAndNotDroppedTicks) {
  schedule("EVERY 100 TIMES 3");
  broker.advance(500ms);
  EXPECT_EQ(fact("remaining"), "2");
  pass(1s, 100ms);
  EXPECT_EQ(fired(), (Times{500, 600, 700}));
  EXPECT_EQ(run("EXISTS later"), "0");
}

TEST_F(Recurring, UntilIsTheLastTimeThatMayTick) {
  schedule("EVERY 100 UNTIL 1800000000200");
  pass(200ms, 100ms);
  EXPECT_EQ(fired(), (Times{100, 200}));
  EXPECT_EQ(run("EXISTS later"), "0");
}

TEST_F(Recurring, DowntimePastUntilFiresNoLaterTick) {
  for (const auto& [missed, expected] : {std::pair{"ONCE", Times{200}}, {"SKIP", {}}, {"ALL", {100, 200}}}) {
    broker.clock.elapsed = {};
    schedule(fmt::format("EVERY 100 UNTIL 1800000000250 MISSED {}", missed));
    broker.restart(1h);
    EXPECT_EQ(fired(), expected) << missed;
    EXPECT_EQ(run("EXISTS later"), "0");
  }
}

TEST_F(Recurring, AOneShotCanBeStamped) {
  schedule("IN 100");
  broker.advance(1s);
  EXPECT_EQ(run("XRANGE s - +"), "[['1800000001000-0', ['f', 'v', 'due', '1800000000100']]]");
  EXPECT_EQ(run("EXISTS later"), "0");
}

TEST_F(Recurring, MissedOnceFiresTheLatestTick) {
  schedule("CRON @hourly");
  broker.restart(5h + 30min);
  EXPECT_EQ(fired(), Times{5 * hour});
  EXPECT_EQ(fact("missed"), "4");
  EXPECT_EQ(score(), 6 * hour);
}

TEST_F(Recurring, MissedSkipDropsTicksOverASecondLate) {
  schedule("EVERY 5000 MISSED SKIP");
  broker.advance(6000ms);
  broker.advance(5001ms);
  EXPECT_EQ(fired(), Times{5000});
  EXPECT_EQ(fact("missed"), "1");
  broker.restart(19'500ms);
  EXPECT_EQ(fired(), Times{30'000});
  EXPECT_EQ(fact("missed"), "4");
}

TEST_F(Recurring, MissedAllReplaysTheNewestThousand) {
  schedule("CRON '* * * * * *' MISSED ALL");
  broker.restart(1000s);
  EXPECT_EQ(fired().size(), 1000);
  EXPECT_EQ(fact("missed"), "0");
  broker.restart(1500s);
  Times newest;
  for (Millis second = 1501; second <= 2500; ++second) newest.push_back(second * 1000);
  EXPECT_EQ(fired(), newest);
  EXPECT_EQ(fact("missed"), "500");
}

TEST_F(Recurring, ReplayedTicksKeepTheirPlaceAmongOneShots) {
  schedule("EVERY 100 MISSED ALL");
  run("QDELAY later one IN 250 STAMP due XADD s * f v");
  broker.restart(300ms);
  EXPECT_EQ(fired(), (Times{100, 200, 250, 300}));
}

TEST_F(Recurring, ACenturyOfDowntimeIsCountedExactly) {
  schedule("CRON '* * * * * *' TZ Europe/Paris");
  run("QDELAY later daily CRON '30 2 * * *' TZ Europe/Paris RPUSH q x");
  run("QDELAY later quick EVERY 10 RPUSH q x");
  broker.restart(36'500 * 24h);
  EXPECT_EQ(fired(), Times{hour * 24 * 36'500});
  EXPECT_EQ(fact("missed"), "3153599999");
  EXPECT_EQ(fact("missed", "daily"), "36499");
  EXPECT_EQ(fact("missed", "quick"), "315359999999");
}

TEST_F(Recurring, AScoreSetByHandFiresOnceAndRejoinsTheGrid) {
  schedule("EVERY 100 MISSED ALL");
  broker.advance(30ms);
  run("ZADD later XX 0 job");
  EXPECT_EQ(fired(), Times{30});
  EXPECT_EQ(score(), 100);
  run("ZADD later XX 1800000000450 job");
  pass(570ms, 10ms);
  EXPECT_EQ(fired(), (Times{450, 500, 600}));
  EXPECT_EQ(fact("missed"), "0");
}

TEST_F(Recurring, APauseMissesNothingAndSkipSparesAScoreSetByHand) {
  schedule("CRON @hourly MISSED SKIP");
  run("ZADD later XX +inf job");
  broker.restart(10h + 1min);
  EXPECT_EQ(fired(), Times{});
  run("ZADD later XX 1800003600000 job");
  EXPECT_EQ(fired(), Times{hour});
  EXPECT_EQ(fact("missed"), "0");
  EXPECT_EQ(score(), 11 * hour);
}

TEST_F(Recurring, RegisteringAgainKeepsTheScoreAndTimesButNotThePayload) {
  for (int boot = 0; boot < 8; ++boot) {
    run(fmt::format("QDELAY later job EVERY 100 TIMES 4 RPUSH q {}", boot));
    broker.advance(40ms);
  }
  EXPECT_EQ(run("LRANGE q 0 -1"), "['2', '4', '7']");
  EXPECT_EQ(fact("remaining"), "1");
  run("ZADD later XX +inf job");
  run("QDELAY later job EVERY 100 TIMES 4 RPUSH q x");
  EXPECT_EQ(run("ZSCORE later job"), "'inf'");
}

TEST_F(Recurring, OnlyOtherTicksOrAStartMakeItBeginAfresh) {
  schedule("EVERY 100 TIMES 5");
  broker.advance(130ms);
  schedule("EVERY 100 TIMES 3 UNTIL 1900000000000 MISSED SKIP");
  EXPECT_EQ(score(), 200);
  EXPECT_EQ(fact("remaining"), "3");
  schedule("EVERY 200");
  EXPECT_EQ(score(), 330);
  schedule("EVERY 200 IN 5");
  EXPECT_EQ(score(), 135);

  schedule("CRON @daily IN 7");
  schedule("CRON '0 0 * * *' TZ UTC");
  EXPECT_EQ(score(), 137);
  schedule("CRON @daily TZ Asia/Tokyo");
  EXPECT_EQ(score(), 7 * hour);
}

TEST_F(Recurring, AHeldMemberCatchesUpByItsRule) {
  schedule("EVERY 100");
  run("SET s text");
  pass(350ms, 50ms);
  EXPECT_EQ(score(), 100);
  EXPECT_EQ(fact("hold-reason"), fmt::format("'{}'", wrong_type.substr(1)));
  broker.restart();
  EXPECT_EQ(fact("hold-reason"), fmt::format("'{}'", wrong_type.substr(1)));
  run("DEL s");
  EXPECT_EQ(fired(), Times{300});
  EXPECT_EQ(fact("missed"), "2");
  EXPECT_EQ(fact("hold-reason"), "nil");
}

TEST_F(Recurring, AFullTargetHoldsInOrderAndBlocksNoOther) {
  run("QLIMIT q MAXLEN 1 WAIT 5000");
  run("QDELAY later c IN 10 RPUSH q 1");
  run("QDELAY later b IN 20 RPUSH q 2");
  run("QDELAY later a EVERY 30 TIMES 1 RPUSH q 3");
  run("QDELAY later d IN 40 RPUSH other 4");
  broker.advance(40ms);
  EXPECT_EQ(run("LLEN other"), "1");
  EXPECT_EQ(set_fact("held"), "2");
  EXPECT_EQ(score("b"), 20);
  EXPECT_TRUE(fact("hold-reason", "a").starts_with("'QFULL"));
  EXPECT_EQ(broker.engine().keyspace().next_alarm(), never);
  EXPECT_EQ(run("LPOP q 5"), "['1']");
  EXPECT_EQ(run("LRANGE q 0 -1"), "['2']");
  run("QLIMIT q OFF");
  EXPECT_EQ(run("LRANGE q 0 -1"), "['2', '3']");
}

TEST_F(Recurring, AnAcknowledgementMakesRoomInAFullStream) {
  run("XGROUP CREATE s g 0 MKSTREAM");
  run("QLIMIT s MAXLEN 1");
  schedule("EVERY 100 MISSED ALL");
  pass(300ms, 100ms);
  run("XREADGROUP GROUP g c STREAMS s >");
  EXPECT_EQ(run("XLEN s"), "1");
  run("XACK s g 1800000000100-0");
  EXPECT_EQ(run("XLEN s"), "2");
  EXPECT_EQ(score(), 300);
}

TEST_F(Recurring, AFullSetTakesNoNewMemberButGoesOnTicking) {
  schedule("EVERY 100");
  run(fmt::format("QLIMIT later MAXBYTES {} WAIT 5000", set_fact("bytes")));
  EXPECT_TRUE(run("QDELAY later more IN 1 RPUSH q x").starts_with("-QFULL"));
  EXPECT_EQ(schedule("EVERY 100"), "'job'");
  pass(200ms, 100ms);
  EXPECT_EQ(fired(), (Times{100, 200}));
}

TEST_F(Recurring, AFiringLooksLikeTheCommandAndAZaddOrZrem) {
  run("QDELAY later job EVERY 100 TIMES 2 RPUSH q x");
  run("WATCH later");
  broker.clock.elapsed += 100ms;
  EXPECT_EQ(events_of("PING"), "new q, rpush q, zadd later");
  run("MULTI");
  EXPECT_EQ(run("EXEC"), "*nil");
  broker.clock.elapsed += 100ms;
  EXPECT_EQ(events_of("PING"), "rpush q, zrem later, del later");
}

TEST_F(Recurring, WorksInTransactionsAndScriptsAndNeverFiresInThem) {
  run("MULTI");
  run("QDELAY later a IN 0 EVERY 100 RPUSH q a");
  run({"EVAL", "return redis.call('QDELAY', 'later', 'b', 'IN', 0, 'CRON', '@daily', 'RPUSH', 'q', 'b')", "0"});
  run("LLEN q");
  EXPECT_EQ(run("EXEC"), "['a', 'b', 0]");
  EXPECT_EQ(run("LRANGE q 0 -1"), "['a', 'b']");
}

TEST_F(Recurring, RemovalExpiryAndOverwritingCancelIt) {
  for (const View cancel : {"ZREM later job", "PEXPIRE later 50", "SET later text", "ZPOPMAX later",
                            "ZREMRANGEBYSCORE later 0 +inf", "ZUNIONSTORE later 1 later"}) {
    schedule("EVERY 100");
    run(cancel);
    broker.advance(100ms);
    EXPECT_EQ(fired(), Times{}) << cancel;
    run("DEL later");
  }
}

TEST_F(Recurring, ItFollowsARenameAndItsTargetAndCopiesDoNot) {
  schedule("EVERY 100");
  broker.advance(100ms);
  run("COPY later copy");
  run("RENAME later moved");
  run("RENAME s old");
  pass(200ms, 100ms);
  EXPECT_EQ(fired(), (Times{200, 300}));
  EXPECT_EQ(run("ZSCORE copy job"), "'1800000000200'");
}

TEST_F(Recurring, ADumpCarriesRulesAndTheirProgress) {
  schedule("CRON @hourly TZ Europe/Paris TIMES 3 UNTIL 1900000000000 MISSED SKIP");
  run("QDELAY later paused EVERY 70 RPUSH q x");
  run("ZADD later XX +inf paused");
  run("QDELAY later once IN 99999999 STAMP due XADD other * f v");
  broker.advance(2h);
  const auto describe = [&] {
    return run("QINFO later MEMBER job") + run("QINFO later MEMBER paused") + run("QINFO later MEMBER once");
  };
  const Bytes before = describe();
  const Bytes payload = broker.client().ask({"DUMP", "later"}).text;
  run("FLUSHALL");
  ASSERT_EQ(run({"RESTORE", "later", "0", payload}), "+OK");
  EXPECT_EQ(describe(), before);
  run("ZADD later XX 0 paused");
  EXPECT_EQ(score("paused"), 2 * hour + 60);
  pass(5h, 1h);
  EXPECT_EQ(fired(), (Times{3 * hour, 4 * hour}));
}

TEST_F(Recurring, ARestoredRuleIsChecked) {
  schedule("CRON '0 9 * * *' TZ Europe/Paris TIMES 7");
  const Bytes payload = broker.client().ask({"DUMP", "later"}).text;
  const auto restore_with = [&](View old_text, View new_text) {
    // A checksum of zero is not checked.
    Bytes changed = payload.substr(0, payload.size() - 8) + Bytes(8, '\0');
    return run({"RESTORE", "new", "0", changed.replace(changed.find(old_text), old_text.size(), new_text)});
  };
  EXPECT_EQ(restore_with("Paris", "Parma"), "-ERR unknown time zone 'Europe/Parma'");
  EXPECT_TRUE(restore_with("0 9", "0 x").starts_with("-ERR bad cron expression"));
  EXPECT_EQ(restore_with("PROGRESS", "progress"), "-ERR the progress of a recurring member is wrong");
  EXPECT_EQ(restore_with("1800086400000", "-800086400000"), "-ERR the progress of a recurring member is wrong");
  EXPECT_EQ(restore_with("1800086400000", "1800086400001"), "-ERR Bad data format");
  EXPECT_EQ(run("EXISTS new"), "0");
}

TEST_F(Recurring, QinfoDescribesMembers) {
  run("ZADD later 5 plain");
  run("QDELAY later job EVERY 100 TIMES 5 RPUSH q x y");
  broker.advance(250ms);
  EXPECT_EQ(run("QINFO later MEMBER job"),
            "['command', ['RPUSH', 'q', 'x', 'y'], 'rule', ['EVERY', '100', 'TIMES', '5'], 'last-firing', "
            "1800000000250, 'fired', 1, 'remaining', 4, 'missed', 1, 'hold-reason', nil]");
  EXPECT_EQ(run("QINFO later MEMBER plain"),
            "['command', nil, 'rule', nil, 'last-firing', nil, 'fired', nil, 'remaining', nil, 'missed', nil, "
            "'hold-reason', nil]");
}

TEST_F(Recurring, QinfoCountsWhatIsArmedDueAndHeld) {
  run("ZADD later 5 plain");
  for (const View id : {"a", "b", "c"}) run({"QDELAY", "later", id, "IN", "100", "RPUSH", "q", "payload"});
  run("QDELAY later d IN 10 RPUSH t payload");
  run("QDELAY later e EVERY 999 RPUSH q payload");
  run("SET t text");
  broker.advance(10ms);
  run("CLIENT PAUSE 500 WRITE");
  broker.advance(130ms);
  const auto facts = [&] {
    return fmt::format("{} {} {} {} {} {}", set_fact("depth"), set_fact("bytes"), set_fact("armed"), set_fact("due"),
                       set_fact("held"), set_fact("lateness"));
  };
  EXPECT_EQ(facts(), "6 65 5 3 1 40");
  run("CLIENT UNPAUSE");
  EXPECT_EQ(facts(), "3 29 2 0 1 0");
  broker.compact();
  broker.restart();
  EXPECT_EQ(facts(), "3 29 2 0 1 0");
  run("COPY later copy");
  run("RENAME copy later");
  EXPECT_EQ(facts(), "3 7 0 0 0 0");
}

TEST_F(Recurring, ALargeSetDrainsInOrder) {
  using namespace std::string_view_literals;
  run({"EVAL", "for i = 1, 17000 do redis.call('ZADD', 'later', 0, i) end", "0"});
  const Bytes blob(3 * kib, 'b');
  for (const View id : {""sv, "a\0b"sv, View{blob}, "c"sv}) {
    run({"QDELAY", "later", id, "IN", "1", "RPUSH", "q", std::to_string(id.size())});
  }
  broker.advance(1ms);
  EXPECT_EQ(run("LRANGE q 0 -1"), "['0', '3', '3072', '1']");
  EXPECT_EQ(run("DEL later"), "1");
}

}  // namespace
}  // namespace millrace::test
