#include <set>

#include "broker/engine/engine.h"
#include "persistence/rdb/format.h"
#include "tests/streams/stream_test.h"

namespace millrace::test {
namespace {

using testing::HasSubstr;

class StreamAdditions : public StreamTest {
 protected:
  static constexpr View first_id = "'1800000000000-0'";

  /// What XINFO says of idempotent adds: seconds, size, producers, tokens, added and duplicates.
  Bytes tokens(View key = "s") {
    const Resp info = broker.client().ask({"XINFO", "STREAM", key});
    std::vector<Bytes> numbers;
    for (size_t i = 0; i < info.elements.size(); i += 2) {
      const Bytes& name = info.elements[i].text;
      if (name.starts_with("idmp-") || name.find("ids-") == 1) numbers.push_back(info.elements[i + 1].text);
    }
    return fmt::format("{}", fmt::join(numbers, " "));
  }

  /// The first halves of the ids that start the rows of a reply.
  static std::vector<int> numbers_in(const Resp& rows) {
    std::vector<int> numbers;
    numbers.reserve(rows.elements.size());
    for (const Resp& row : rows.elements) numbers.push_back(std::stoi(row.elements[0].text));
    return numbers;
  }
  std::vector<int> stored() { return numbers_in(broker.client().ask({"XRANGE", "s", "-", "+"})); }
  std::vector<int> pending(View group) {
    return numbers_in(broker.client().ask({"XPENDING", "s", group, "-", "+", "100000"}));
  }

  Bytes dump(View key = "s") { return broker.client().ask({"DUMP", key}).text; }
  /// A checksum of zero stands for none, so that the payload may have been changed.
  Bytes restore(View key, Bytes payload) {
    payload.replace(payload.size() - sizeof(uint64_t), sizeof(uint64_t), sizeof(uint64_t), '\0');
    return run({"RESTORE", key, "0", payload, "REPLACE"});
  }
  /// The entries that a read gives, when it is of one stream.
  std::vector<int> taken(std::initializer_list<View> request) {
    const Resp streams = broker.client().ask(request);
    return streams.elements.empty() ? std::vector<int>{} : numbers_in(streams.elements[0].elements[1]);
  }

  /// Makes a group with 1 leased, 2 extended, 3 in backoff, 4 held, 5 lost, and 6 parked behind 1.
  void make_group_with_policy() {
    add(1, 5);
    run("XADD s 6 n 1\r\nXGROUP CREATE s plain 0\r\nXGROUP CREATE s g 0\r\nQPOLICY s g LEASE 1000 ORDERBY n");
    run("XREADGROUP GROUP g c STREAMS s >\r\nQLEASE s g c EXTEND 5000 IDS 1 2\r\nQLEASE s g c RETRY 3000 IDS 1 3");
    run("XNACK s g FATAL IDS 1 4\r\nXNACK s g FAIL IDS 1 5\r\nXDEL s 5\r\nXREADGROUP GROUP g c STREAMS s >");
    ASSERT_THAT(run("QINFO s GROUP g"),
                HasSubstr("'leased', 2, 'backoff', 1, 'ready', 0, 'parked', 1, 'held', 1, 'dead', 0, 'lost', 1"));
  }

  void read(View group, int count) {
    run(fmt::format("XGROUP CREATE s {0} 0\r\nXREADGROUP GROUP {0} c COUNT {1} STREAMS s >", group, count));
  }
};

using testing::ElementsAre;

TEST_F(StreamAdditions, ADuplicateGetsTheFirstIdAndChangesNothing) {
  EXPECT_EQ(events_of("XADD s IDMP p 1 * a 1"), "new s, xadd s");
  EXPECT_EQ(events_of("XADD s MAXLEN 0 IDMP p 1 * a 2"), "");
  expect({{"XADD s IDMP p 1 * a 3", first_id},
          {"XLEN s", "1"},
          {"XADD s IDMP q 1 * a 1", "'1800000000000-1'"},
          {"XADD s IDMP p q1 * a 1", "'1800000000000-2'"},
          {"XADD s IDMP pq 1 * a 1", "'1800000000000-3'"},
          {"XTRIM s MAXLEN 0", "4"}});
  broker.restart();
  EXPECT_EQ(run("XADD s IDMP p 1 * a 1"), first_id);
  broker.compact();
  broker.restart();
  run({"XSETID", "s", highest_id});
  EXPECT_EQ(run("XADD s IDMP p 1 * a 1"), first_id);
  EXPECT_EQ(tokens(), "100 100 3 4 4 4");
}

TEST_F(StreamAdditions, IdmpautoNamesAMessageByItsFieldsInAnyOrder) {
  expect({{"XADD s IDMPAUTO p * a 1 b 2", first_id}, {"XADD s IDMPAUTO p * b 2 a 1", first_id}});
  for (const View fields : {"a 2 b 1", "1 a b 2", "a1 '' b 2", "a 1 b 2 c 3 c 3", "a 1 b 2 d 4 d 4", "a 1"}) {
    EXPECT_EQ(events_of(fmt::format("XADD s IDMPAUTO p * {}", fields)), "xadd s") << fields;
  }
}

TEST_F(StreamAdditions, EachProducerKeepsItsNewestTokens) {
  run("XGROUP CREATE s g $ MKSTREAM\r\nXCFGSET s IDMP-MAXSIZE 2\r\nXADD s IDMP q 1 * a 1");
  expect({{"XADD s IDMP p 9 * a 1", "'1800000000000-1'"},
          {"XADD s IDMP p 2 * a 1", "'1800000000000-2'"},
          {"XADD s IDMP p 9 * a 1", "'1800000000000-1'"},
          {"XADD s IDMP p 3 * a 1", "'1800000000000-3'"},
          {"XADD s IDMP p 2 * a 1", "'1800000000000-2'"},
          {"XADD s IDMP p 9 * a 1", "'1800000000000-4'"},
          {"XADD s IDMP q 1 * a 1", first_id}});
  EXPECT_EQ(tokens(), "100 2 2 3 5 3");
}

TEST_F(StreamAdditions, TokensExpireByTheTimeInTheirIds) {
  for (int i = 0; i < 500; ++i) run(fmt::format("XADD s IDMP p{} {} * a 1", i % 7, i));
  broker.advance(1500ms);
  run("XADD s IDMP p0 late * a 1\r\nCOPY s copy\r\nXADD s 18446744073709551615-0 a 1\r\nXADD s IDMP p0 far * a 1");
  broker.advance(98'499ms);
  EXPECT_EQ(tokens(), "100 100 7 502 502 0");
  broker.advance(1ms);
  EXPECT_EQ(tokens(), "100 100 1 2 502 0");
  broker.restart(2s);
  broker.settle();
  EXPECT_EQ(tokens(), "100 100 1 1 502 0");
  EXPECT_EQ(tokens("copy"), "100 100 0 0 501 0");
  EXPECT_EQ(events_of("XADD s IDMP p0 late * a 1"), "xadd s");
}

TEST_F(StreamAdditions, ANewWindowForgetsTheTokens) {
  run("XADD s IDMP p 1 * a 1");
  EXPECT_EQ(run("XCFGSET s IDMP-MAXSIZE 100 IDMP-DURATION 100"), "+OK");
  EXPECT_EQ(tokens(), "100 100 1 1 1 0");
  EXPECT_EQ(events_of("XCFGSET s IDMP-DURATION 1"), "");
  EXPECT_EQ(tokens(), "1 100 0 0 1 0");
  run("XADD s IDMP p 1 * a 1");
  broker.advance(1s);
  EXPECT_EQ(tokens(), "1 100 0 0 2 0");
}

TEST_F(StreamAdditions, TokensAloneDoNotAbortATransaction) {
  run("XADD s IDMP p 1 * a 1\r\nWATCH s\r\nXADD s IDMP p 1 * a 1");
  broker.advance(100s);
  EXPECT_EQ(run("XCFGSET s IDMP-MAXSIZE 5\r\nMULTI\r\nEXEC"), "+OK | +OK | []");
}

TEST_F(StreamAdditions, BadOptionsAreNamed) {
  run("XADD s 1 a 1\r\nSET text v");
  constexpr View bad_count = "-ERR Number of IDs must be a positive integer";
  expect({{"XADD s IDMP p 1 5-* a 1", "-ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs"},
          {"XADD s IDMP p 1 IDMPAUTO p * a 1", "-ERR syntax error, IDMP/IDMPAUTO specified multiple times"},
          {"XADD s IDMPAUTO '' * a 1", "-ERR syntax error, IDMPAUTO requires a non-empty producer ID"},
          {"XADD s IDMP p '' * a 1", "-ERR syntax error, IDMP requires a non-empty idempotent ID"},
          {"XADD s NOMKSTREAM IDMP p", invalid_id},
          {"XADD s KEEPREF DELREF * a 1", invalid_id},
          {"XTRIM s ACKED ACKED MAXLEN 0", syntax_error},
          {"XCFGSET missing X", "-ERR no such key"},
          {"XCFGSET text", wrong_type},
          {"XCFGSET s", "-ERR At least one parameter must be specified"},
          {"XCFGSET s IDMP-DURATION", syntax_error},
          {"XCFGSET s IDMP-DURATION x", not_an_integer},
          {"XCFGSET s IDMP-DURATION 86401", "-ERR IDMP-DURATION must be between 1 and 86400 seconds"},
          {"XCFGSET s IDMP-DURATION 5 IDMP-MAXSIZE 0", "-ERR IDMP-MAXSIZE must be between 1 and 10000 entries"},
          {"XCFGSET s IDMP-MAXSIZE 1 IDMP-MAXSIZE 1", "-ERR IDMP-MAXSIZE specified multiple times"},
          {"XDELEX text IDS 0 1", wrong_type},
          {"XDELEX s IDS 0 1", bad_count},
          {"XACKDEL s g IDS x 1", bad_count},
          {"XDELEX s IDS 2 1", "-ERR The `numids` parameter must match the number of arguments"},
          {"XDELEX s IDS 1 1 2", syntax_error},
          {"XDELEX s IDS 2 1 x", invalid_id},
          {"XDELEX missing IDS 2 1 x", "[-1, -1]"},
          {"XACKDEL s missing IDS 1 x", "[-1]"},
          {"XLEN s", "1"}});
  EXPECT_EQ(tokens(), "100 100 0 0 0 0");
}

TEST_F(StreamAdditions, XdelexMindsTheGroupsAsItIsTold) {
  add(1, 5);
  read("g", 4);
  read("h", 3);
  run("XACK s g 1 4\r\nXACK s h 1");
  expect({{"XDELEX s ACKED IDS 5 1 1 2 4 9", "[1, -1, 2, 2, 2]"}, {"XDELEX s IDS 2 2 9 KEEPREF", "[1, -1]"}});
  EXPECT_THAT(pending("h"), ElementsAre(2, 3));
  EXPECT_EQ(run("XDELEX s DELREF IDS 2 2 3"), "[-1, 1]");
  EXPECT_THAT(pending("g"), ElementsAre());
  EXPECT_THAT(pending("h"), ElementsAre());
  EXPECT_EQ(events_of("XDELEX s IDS 2 4 5"), "xdel s");
}

TEST_F(StreamAdditions, XackdelDeletesOnlyWhatItAcknowledges) {
  add(1, 5);
  read("g", 4);
  read("h", 4);
  expect({{"XACKDEL s g IDS 3 1 1 5", "[1, -1, -1]"},
          {"XACKDEL s h ACKED IDS 2 1 2", "[1, 2]"},
          {"XACKDEL s g ACKED IDS 1 2", "[1]"},
          {"XACKDEL s g DELREF IDS 1 3", "[1]"}});
  EXPECT_THAT(stored(), ElementsAre(4, 5));
  EXPECT_THAT(pending("h"), ElementsAre(4));
}

TEST_F(StreamAdditions, DelrefTrimmingDropsTheIdsOfWhatItTrims) {
  add(1, 5);
  read("g", 5);
  run("XDEL s 2");
  EXPECT_EQ(events_of("XADD s DELREF MAXLEN ~ 3 6 n 6"), "xadd s, xtrim s");
  EXPECT_THAT(stored(), ElementsAre(4, 5, 6));
  EXPECT_THAT(pending("g"), ElementsAre(2, 4, 5));
}

TEST_F(StreamAdditions, AckedTrimmingPassesOverWhatIsNeeded) {
  add(1, 8);
  EXPECT_EQ(run("XTRIM s ACKED MAXLEN 7"), "1");
  read("g", 6);
  run("XACK s g 2 4 5 7");
  expect({{"XTRIM s MINID 5 ACKED", "2"}, {"XTRIM s ACKED MAXLEN ~ 0 LIMIT 1", "1"}});
  EXPECT_EQ(events_of("XADD s ACKED MAXLEN 0 9 n 9"), "xadd s, xtrim s");
  EXPECT_THAT(stored(), ElementsAre(3, 6, 8, 9));
  EXPECT_THAT(run("XINFO STREAM s"), HasSubstr("'max-deleted-entry-id', '0-0'"));
}

TEST_F(StreamAdditions, AckedTrimmingLooksPastAnyNumberOfPendingEntries) {
  add(1, 250);
  read("g", 250);
  expect({{"XTRIM s ACKED MAXLEN 248", "0"}, {"XACK s g 150 151 250", "3"}, {"XTRIM s ACKED MAXLEN 248", "2"}});
  EXPECT_EQ(stored().back(), 250);
}

// Trimming remembers what it had to spare, so every way in which an entry stops being needed must reach that memory.
TEST_F(StreamAdditions, AckedTrimmingLeavesNothingThatCouldGo) {
  Random random{4};
  run("XGROUP CREATE s g 0 MKSTREAM\r\nXGROUP CREATE s h 0");
  int last = 0;
  size_t trimmed = 0;
  for (int round = 0; round < 600; ++round) {
    const View group = random.below(2) == 0 ? "g" : "h";
    const int recent = last - static_cast<int>(random.below(std::min(last, 12) + 1));
    const Bytes requests[] = {fmt::format("XACK s {} {} {}", group, recent, recent + 1),
                              fmt::format("XREADGROUP GROUP {} c{} COUNT 5 STREAMS s >", group, random.below(4)),
                              fmt::format("XREADGROUP GROUP {} c0 NOACK COUNT 1 STREAMS s >", group),
                              fmt::format("XCLAIM s {} c1 0 {} FORCE", group, recent),
                              fmt::format("XGROUP DELCONSUMER s {} c{}", group, random.below(4)),
                              fmt::format("XGROUP SETID s {} {}", group, recent),
                              fmt::format("XGROUP DESTROY s {0}\r\nXGROUP CREATE s {0} $", group)};
    ++last;
    add(last, last);
    run(requests[random.below(random.below(8) == 0 ? std::size(requests) : 2)]);

    std::set<int> held;
    int read_by_all = last;
    for (const Resp& info : broker.client().ask({"XINFO", "GROUPS", "s"}).elements) {
      read_by_all = std::min(read_by_all, std::stoi(info.elements[7].text));
      for (const int n : pending(info.elements[1].text)) held.insert(n);
    }
    std::vector<int> expected = stored();
    size_t excess = random.below(4);
    excess = std::min(excess, expected.size());
    const Bytes trim = fmt::format("XTRIM s ACKED MAXLEN {}", expected.size() - excess);
    trimmed += std::erase_if(expected, [&](int n) {
      const bool goes = excess > 0 && n <= read_by_all && !held.contains(n);
      excess -= goes ? 1 : 0;
      return goes;
    });
    run(trim);
    ASSERT_EQ(stored(), expected) << "in round " << round;
  }
  EXPECT_GT(trimmed, 300);
}

TEST_F(StreamAdditions, XnackSetsTheCountByItsMode) {
  add(1, 6);
  read("g", 4);
  expect({{"XNACK s g SILENT IDS 3 1 1 5", "2"},
          {"XNACK s g FAIL IDS 1 2", "1"},
          {"XNACK s g FATAL IDS 1 3", "1"},
          {"XNACK s g FAIL FORCE IDS 2 5 9 RETRYCOUNT 7", "1"},
          {"XPENDING s g - + 9",
           "[['1-0', '', -1, 0], ['2-0', '', -1, 1], ['3-0', '', -1, 9223372036854775807], ['4-0', 'c', 0, 1], "
           "['5-0', '', -1, 7]]"},
          {"XNACK s h X IDS 1 1", "-NOGROUP No such key 's' or consumer group 'h'"},
          {"XNACK s g X IDS 1 1", "-ERR mode must be SILENT, FAIL, or FATAL"},
          {"XNACK s g FAIL IDS 2147483648 4", "-ERR numids must be a positive integer"},
          {"XNACK s g FAIL IDS 2 4", "-ERR number of IDs doesn't match numids"},
          {"XNACK s g FAIL IDS 1 x RETRYCOUNT", "-ERR Unrecognized XNACK option 'RETRYCOUNT'"}});
}

TEST_F(StreamAdditions, ClaimTakesTheReleasedThenTheLongestIdleThenTheNew) {
  add(1, 7);
  read("g", 6);
  broker.advance(10ms);
  run("XCLAIM s g c 0 2 1 TIME 1000\r\nXNACK s g FAIL IDS 2 5 4\r\nXCLAIM s g c 0 3\r\nXDEL s 6");
  EXPECT_EQ(run("XREADGROUP GROUP g d CLAIM 10 COUNT 1 STREAMS s >"),
            "[['s', [['5-0', ['n', '5'], 1800000000010, 1]]]]");
  EXPECT_THAT(taken({"XREADGROUP", "GROUP", "g", "d", "CLAIM", "10", "STREAMS", "s", ">"}), ElementsAre(4, 2, 1, 7));
}

TEST_F(StreamAdditions, AReleasedEntryHasBeenIdleNoLongerThanSinceTheEpoch) {
  add(1, 1);
  read("g", 1);
  run("XNACK s g FAIL IDS 1 1");
  EXPECT_THAT(taken({"XREADGROUP", "GROUP", "g", "d", "CLAIM", "1800000000001", "STREAMS", "s", ">"}), ElementsAre());
  EXPECT_THAT(taken({"XREADGROUP", "GROUP", "g", "d", "CLAIM", "1800000000000", "STREAMS", "s", ">"}), ElementsAre(1));
}

TEST_F(StreamAdditions, DumpCarriesTokensAndReleasedEntries) {
  add(1, 3);
  run("XCFGSET s IDMP-MAXSIZE 2\r\nXADD s IDMP p z * a 1\r\nXADD s IDMP p y * a 1\r\nXADD s IDMP p z * a 1");
  EXPECT_EQ(rdb::ValueKind(dump().front()), rdb::ValueKind::stream_with_producers);
  read("g", 3);
  run("XNACK s g FAIL IDS 2 3 1");
  EXPECT_EQ(rdb::ValueKind(dump().front()), rdb::ValueKind::stream_with_released);

  const Bytes before = broker.dump();
  EXPECT_EQ(restore("s", dump()), "+OK");
  EXPECT_EQ(broker.dump(), before);
  EXPECT_THAT(taken({"XREADGROUP", "GROUP", "g", "d", "CLAIM", "0", "COUNT", "3", "STREAMS", "s", ">"}),
              ElementsAre(3, 1, 2));
  expect({{"XADD s IDMP p x * a 1", "'1800000000000-2'"},
          {"XADD s IDMP p y * a 1", "'1800000000000-1'"},
          {"XADD s IDMP p z * a 1", "'1800000000000-3'"}});
  restore("s", dump());
  broker.advance(100s);
  EXPECT_EQ(tokens(), "100 2 0 0 4 2");
}

TEST_F(StreamAdditions, DumpCarriesAPolicyAndLeasesStartAgain) {
  make_group_with_policy();
  const Bytes payload = dump();
  const Bytes report = run("QINFO s GROUP g");
  EXPECT_EQ(rdb::ValueKind(payload.front()), rdb::ValueKind::stream_with_policies);
  EXPECT_EQ(restore("s", payload), "+OK");
  EXPECT_EQ(dump(), payload);
  EXPECT_EQ(run("QINFO s GROUP g"), report);

  broker.advance(2500ms);
  restore("s", payload);
  const auto taken_after = [&](Duration wait) {
    broker.advance(wait);
    const std::vector<int> numbers = taken({"XREADGROUP", "GROUP", "g", "d", "STREAMS", "s", ">"});
    for (const int n : numbers) run(fmt::format("XACK s g {}", n));
    return numbers;
  };
  EXPECT_THAT(taken_after(499ms), ElementsAre());
  EXPECT_THAT(taken_after(500ms), ElementsAre(3));
  EXPECT_THAT(taken_after(1ms), ElementsAre(1));
  EXPECT_THAT(taken_after(3999ms), ElementsAre(6));
  EXPECT_THAT(taken_after(1ms), ElementsAre(2));
  run("QPOLICY s g ORDERBY n DEAD dead");
  EXPECT_THAT(run("XRANGE dead - +"),
              HasSubstr("'_q.id', '4-0', '_q.deliveries', '1', '_q.reason', 'fatal', '_q.consumer', 'c'"));
  EXPECT_EQ(restore("dead", dump()), "-ERR DEAD must not be the stream itself");
}

TEST_F(StreamAdditions, AParkedIdMayComeBackWithNoValueToOrderBy) {
  run("XADD s 1 k a\r\nXADD s 2 k a\r\nXGROUP CREATE s g 0\r\nQPOLICY s g ORDERBY k\r\nXREADGROUP GROUP g c STREAMS s "
      ">");
  run("XTRIM s MAXLEN 0\r\nXSETID s 1\r\nXADD s 2 n 2\r\nXACK s g 1");
  EXPECT_EQ(run("XREADGROUP GROUP g c COUNT 3 STREAMS s >"), read_of({2}));
}

TEST_F(StreamAdditions, ADuplicateGetsThroughAFullStream) {
  expect({{"QLIMIT s MAXLEN 1", "+OK"}, {"XADD s IDMP p 1 * a 1", first_id}, {"XADD s IDMP p 1 * a 1", first_id}});
  EXPECT_THAT(run("XADD s IDMP p 2 * a 1"), testing::StartsWith("-QFULL"));
  EXPECT_EQ(tokens(), "100 100 1 1 1 1");
}

TEST_F(StreamAdditions, XackdelReportsWhatDelackedHasDeleted) {
  add(1, 2);
  read("g", 2);
  expect({{"QLIMIT s DELACKED", "+OK"}, {"XACKDEL s g ACKED IDS 2 1 2", "[1, 1]"}, {"XLEN s", "0"}});
}

TEST_F(StreamAdditions, AChangedPayloadIsRefusedOrGivesAStreamThatWorks) {
  make_group_with_policy();
  run("XADD s IDMP p 1 * n 7\r\nXADD s IDMP p 2 * n 7");
  const Bytes original = dump();
  int refused = 0;
  for (size_t at = original.find('g'); at < original.size() - sizeof(uint64_t) - sizeof(uint16_t); ++at) {
    for (const int byte : {0, 1, 0x7f, original[at] + 1}) {
      Bytes payload = original;
      payload[at] = static_cast<char>(byte);
      if (restore("k", payload) != "+OK") {
        ++refused;
        continue;
      }
      run("XREADGROUP GROUP g d CLAIM 0 STREAMS k >\r\nXACKDEL k g ACKED IDS 3 1 2 3\r\nXADD k IDMP p 1 * n 1");
      broker.advance(1s);
      run("XREADGROUP GROUP g d STREAMS k >\r\nQINFO k GROUP g\r\nXINFO STREAM k FULL");
      ASSERT_EQ(restore("k", dump("k")), "+OK") << "with " << byte << " at " << at;
    }
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace millrace::test
