#include "server/web/queue_board.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "broker/access/users.h"
#include "broker/store/page_pool.h"
#include "server/broker.h"
#include "server/web/exposition.h"
#include "server/web/ranking.h"
#include "server/web/totals.h"
#include "tests/support/test_broker.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using web::QueueIndex;
using web::QueueRow;

class QueueBoardTest : public testing::Test {
 protected:
  void SetUp() override { index.emplace(broker.engine().keyspace(), broker.broker().registry()); }
  void TearDown() override { broker.engine().keyspace().report_queues_to(nullptr); }

  Bytes run(View request) { return broker.client().run(request); }
  Millis now() const { return broker.clock.unix_millis(); }
  web::Viewer viewer() { return {broker.broker().registry(), *broker.engine().users().anonymous()}; }

  /// Returns how many queues it read. `meanwhile` runs between its steps.
  size_t sweep(const std::function<void()>& meanwhile = [] {}) {
    size_t readings = 0;
    QueueIndex::Sweep round;
    board.begin(broker.clock.monotonic());
    while (!round.is_done()) {
      index->advance(round);
      readings += round.readings.size();
      board.take(round.readings, now());
      meanwhile();
    }
    board.end(round, now());
    return readings;
  }

  const QueueRow& row(View key) {
    const QueueRow* found = board.find(viewer(), 0, key);
    if (found == nullptr) throw std::runtime_error{"no row for " + Bytes{key}};
    return *found;
  }

  web::Totals totals() {
    web::Totals all;
    board.for_each(viewer(), [&](const QueueRow& each) { all.add(each, now()); });
    return all;
  }

  /// Runs a script that has `body` once for each `i`.
  void repeat(size_t times, View body) {
    ASSERT_EQ(broker.client().run({"EVAL", fmt::format("for i = 1, {} do {} end", times, body), "0"}), "nil");
  }

  TestBroker broker;
  std::optional<QueueIndex> index;
  web::QueueBoard board;
};

TEST_F(QueueBoardTest, AListKeepsItsCountsWhileItVanishesAndComesBack) {
  sweep();
  repeat(100, "redis.call('RPUSH', 'q', 'a', 'b') redis.call('LPOP', 'q', 2)");
  run("RPUSH q a b c");
  run("LPOP q");
  broker.advance(2s);
  EXPECT_EQ(sweep(), 1U);
  EXPECT_EQ(row("q").arrivals, 203U);
  EXPECT_EQ(row("q").departures, 201U);
  EXPECT_EQ(row("q").rate_in, 101.5);
  EXPECT_EQ(row("q").rate_out, 100.5);

  broker.advance(1s);
  EXPECT_EQ(sweep(), 0U);
  EXPECT_EQ(row("q").rate_in, 0);
}

TEST_F(QueueBoardTest, ADrainedQueueStaysForAnHourAndADeletedOneGoes) {
  for (const View request : {"RPUSH drained a", "LPOP drained", "RPUSH deleted a", "SET other x"}) run(request);
  sweep();
  EXPECT_EQ(totals().queues, 2U);
  run("DEL deleted");
  sweep();
  EXPECT_EQ(totals().queues, 1U);
  EXPECT_EQ(row("drained").type_name(), "list");
  broker.advance(61min);
  sweep();
  EXPECT_EQ(totals().queues, 0U);
}

TEST_F(QueueBoardTest, AListThatIsEmptiedByDeletionKeepsItsCounts) {
  sweep();
  for (const View take : {"'DEL', 'q'", "'RENAME', 'q', 'taken'"}) {
    repeat(10, fmt::format("redis.call('RPUSH', 'q', 'a', 'b') redis.call({})", take));
    broker.advance(1s);
    sweep();
    EXPECT_EQ(row("q").rate_in, 20) << take;
    EXPECT_EQ(row("q").rate_out, 20) << take;
  }
  EXPECT_EQ(row("q").arrivals, 40U);

  broker.advance(61min);
  run("RPUSH q a");
  run("DEL q");
  sweep();
  EXPECT_EQ(board.find(viewer(), 0, "q"), nullptr);
}

TEST_F(QueueBoardTest, ASwapIsNoTrafficAndAFlushHidesNone) {
  for (const View request : {"RPUSH q a", "LPOP q", "SELECT 1", "RPUSH q a b c", "LPOP q 3", "SELECT 0"}) run(request);
  sweep();
  run("SWAPDB 0 1");
  broker.advance(1s);
  sweep();
  EXPECT_EQ(row("q").arrivals, 3U);
  EXPECT_EQ(totals().rate_in, 0);

  run("FLUSHDB");
  run("RPUSH q a b c d e");
  broker.advance(1s);
  sweep();
  EXPECT_EQ(row("q").rate_in, 5);
}

TEST_F(QueueBoardTest, AListThatIsRenamedIntoPlaceDoesNotInheritAnAge) {
  run("RPUSH q old");
  sweep();
  broker.advance(10min);
  for (const View request : {"LPOP q", "RPUSH new a b c", "RENAME new q"}) run(request);
  sweep();
  EXPECT_EQ(row("q").oldest_age(now()), 0);
}

TEST_F(QueueBoardTest, ALongNameIsNotKeptOnceItsQueueIsDrained) {
  for (const size_t size : {QueueIndex::max_drained_name_size, QueueIndex::max_drained_name_size + 1}) {
    run("RPUSH " + Bytes(size, 'n') + " a");
    run("LPOP " + Bytes(size, 'n'));
  }
  sweep();
  EXPECT_EQ(totals().queues, 1U);
}

TEST_F(QueueBoardTest, NamesThatAreUsedOnceAreBoundedAndDoNotPushOutABusyOne) {
  sweep();
  repeat(QueueIndex::max_drained + 500,
         "redis.call('RPUSH', i, 'a') redis.call('LPOP', i)"
         "if i % 100 == 0 then redis.call('RPUSH', 'busy', 'a') redis.call('LPOP', 'busy') end");
  sweep();
  EXPECT_EQ(totals().queues, QueueIndex::max_drained);
  EXPECT_EQ(row("busy").arrivals, (QueueIndex::max_drained + 500) / 100);
}

TEST_F(QueueBoardTest, NamesThatAreForgottenBetweenTwoLooksStillCountAsTraffic) {
  constexpr size_t names = 3 * QueueIndex::max_drained + 500;
  sweep();
  repeat(names, "redis.call('RPUSH', i, 'a') redis.call('LPOP', i)");
  broker.advance(1s);
  sweep();
  EXPECT_EQ(totals().rate_in + board.unseen_rate(), names);
}

TEST_F(QueueBoardTest, AStreamIsAsDeepAndOldAsItsSlowestGroup) {
  for (int i = 0; i < 5; ++i) {
    run("XADD s * n 1");
    broker.advance(1s);
  }
  for (const View request : {"XGROUP CREATE s quick $", "XGROUP CREATE s slow 0", "QPOLICY s quick MAXPENDING 0",
                             "XREADGROUP GROUP slow c COUNT 3 STREAMS s >"}) {
    run(request);
  }
  sweep();
  run(fmt::format("XACK s slow {}-0", FakeClock::start));
  sweep();
  EXPECT_EQ(row("s").depth(), 4U);
  EXPECT_EQ(row("s").departures, 1U);
  EXPECT_EQ(row("s").oldest_age(now()), 4000);
  const auto& groups = row("s").vitals.groups;
  ASSERT_EQ(groups.size(), 2U);
  EXPECT_TRUE(groups[0].is_paused);
  EXPECT_EQ(groups[1].lag, 2U);
  EXPECT_EQ(groups[1].pending, 2U);
}

TEST_F(QueueBoardTest, TheAgeOfAListIsNeverOverstatedAndSeldomFarOff) {
  Random random{3};
  std::deque<Millis> arrivals;
  for (int step = 0; step < 600; ++step) {
    for (auto left = random.below(step < 300 ? 5 : 2); left > 0; --left) {
      run("RPUSH q x");
      arrivals.push_back(now());
    }
    for (auto left = random.below(4); left > 0 && !arrivals.empty(); --left) {
      run("LPOP q");
      arrivals.pop_front();
    }
    broker.advance(1s);
    sweep();
    if (arrivals.empty()) continue;
    const Millis age = now() - arrivals.front();
    ASSERT_LE(row("q").oldest_age(now()), age) << step;
    ASSERT_GE(row("q").oldest_age(now()), age / 2 - 1000) << step;
  }
}

TEST_F(QueueBoardTest, AListThatNobodyHasLookedAtIsAsOldAsItsFirstMessage) {
  run("RPUSH q x");
  broker.advance(10min);
  sweep();
  EXPECT_EQ(row("q").oldest_age(now()), 599'000);
}

TEST_F(QueueBoardTest, AgreesWithQinfoAfterAnyChangesEvenInTheMiddleOfASweep) {
  constexpr std::array<View, 20> requests{"RPUSH {0} a b",
                                          "RPUSH {0} a",
                                          "LPOP {0} 2",
                                          "LMOVE {0} {1} LEFT RIGHT",
                                          "XADD {0} * f v",
                                          "XTRIM {0} MAXLEN 0",
                                          "ZADD {0} 1 {1}",
                                          "ZPOPMIN {0}",
                                          "DEL {0}",
                                          "RENAME {0} {1}",
                                          "COPY {0} {1}",
                                          "MOVE {0} {2}",
                                          "SET {0} x",
                                          "QLIMIT {0} MAXLEN 5",
                                          "QLIMIT {0} OFF",
                                          "SELECT {2}",
                                          "SWAPDB 0 1",
                                          "PEXPIRE {0} 1",
                                          "XGROUP CREATE {0} g $",
                                          "FLUSHDB"};
  Random random{5};
  const auto change = [&] {
    run(fmt::format(fmt::runtime(requests[random.below(requests.size())]), random.below(4), random.below(4),
                    random.below(2)));
  };
  for (int round = 0; round < 300; ++round) {
    for (auto left = random.below(6); left > 0; --left) change();
    if (round % 3 == 0) sweep(change);
    if (round % 50 == 0) broker.compact();
    broker.advance(10ms);
    sweep();
    TestClient& checker = broker.connect();
    for (int db = 0; db < 2; ++db) {
      checker.run(fmt::format("SELECT {}", db));
      for (const View key : {"0", "1", "2", "3"}) {
        const Resp info = checker.ask({"QINFO", key});
        const QueueRow* found = board.find(viewer(), db, key);
        const Bytes type = info.elements[1].text == "string" ? "none" : info.elements[1].text;
        SCOPED_TRACE(fmt::format("round {}, db {}, key {}: {}", round, db, key, info.render()));
        ASSERT_EQ(found && !found->is_drained ? found->type_name() : "none", type);
        ASSERT_EQ(std::to_string(found ? found->depth() : 0), info.elements[3].render());
        ASSERT_EQ(found && found->limit, info.elements[7].render() != "nil");
      }
    }
    checker.hang_up();
  }
}

TEST_F(QueueBoardTest, ASweepReadsFewSpilledPagesAndLaterOnesFillInTheRest) {
  constexpr size_t streams = 400;
  broker.settings.maxmemory = 256 * kib;
  broker.restart();
  SetUp();
  repeat(streams,
         "for n = 1, 3 do redis.call('XADD', i, n * 1000, 'f', string.rep('x', 1500)) end "
         "redis.call('XGROUP', 'CREATE', i, 'g', 1000, 'ENTRIESREAD', 1)");
  for (int i = 0; i < 200; ++i) broker.advance(20ms);

  const PagePool& pages = PagePool::of_thread();
  const uint64_t before = pages.fetches();
  sweep();
  EXPECT_THAT(pages.fetches() - before, testing::AllOf(testing::Gt(0U), testing::Le(2 * QueueIndex::max_fetches)));
  EXPECT_EQ(totals().lag, 2 * streams);

  for (size_t i = 0; i < streams && sweep() > 0; ++i) continue;
  board.for_each(viewer(), [](const QueueRow& each) { EXPECT_EQ(each.vitals.oldest_at, 2000) << each.name; });
  const uint64_t settled = pages.fetches();
  sweep();
  EXPECT_EQ(pages.fetches(), settled);
}

TEST(RankingTest, PagesAreThoseOfAFullSort) {
  Random random{1};
  std::vector<std::pair<int, Bytes>> items(200);
  for (size_t i = 0; i < items.size(); ++i) items[i] = {-static_cast<int>(random.below(5)), std::to_string(i)};
  auto sorted = items;
  std::ranges::sort(sorted);
  for (const bool is_reversed : {false, true}) {
    for (const size_t offset : {0, 1, 30, 190, 200, 1000}) {
      web::Ranking<View> ranking{offset, 20, is_reversed};
      for (const auto& [lightness, name] : items) ranking.add(name, -lightness, {name});
      std::vector<View> expected;
      for (size_t i = offset; i < std::min(offset + 20, sorted.size()); ++i) expected.emplace_back(sorted[i].second);
      EXPECT_EQ(ranking.page(), expected);
    }
    std::ranges::reverse(sorted);
  }
}

TEST(LabelTest, AnyNameBecomesTextOfItsOwn) {
  EXPECT_EQ(web::label_value("caf\xc3\xa9 \xf0\x9f\x8c\x8a"), "caf\xc3\xa9 \xf0\x9f\x8c\x8a");
  EXPECT_EQ(web::label_value("a\n\xff\xc3"), R"(a\x0a\xff\xc3)");
  EXPECT_EQ(web::label_value(R"(\xff)"), R"(\\xff)");
  EXPECT_EQ(web::label_value("\xc0\xaf\xed\xa0\x80\xf4\x90\x80\x80"), R"(\xc0\xaf\xed\xa0\x80\xf4\x90\x80\x80)");
  const Bytes start(5000, 'x');
  EXPECT_NE(web::label_value(start + 'a'), web::label_value(start + 'b'));
  EXPECT_LT(web::label_value(start).size(), 250U);
  EXPECT_EQ(web::Exposition::labels({{"a", "\"\n"}, {"b", ""}}), R"({a="\"\\x0a",b=""})");
}

}  // namespace
}  // namespace millrace::test
