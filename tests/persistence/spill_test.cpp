#include <fmt/format.h>
#include <gmock/gmock.h>

#include "broker/store/page_pool.h"
#include "persistence/format.h"
#include "server/broker.h"
#include "tests/support/command_test.h"
#include "tests/support/memory_disk.h"

namespace millrace::test {
namespace {

using namespace persistence;

class SpillTest : public CommandTest {
 protected:
  static constexpr size_t limit = 512 * kib;
  static constexpr int messages = 1500;

  void SetUp() override {
    broker.settings.maxmemory = limit;
    broker.settings.auto_aof_rewrite_min_size = mib;
    broker.restart();
    // Pages pile up between two writes, so that is where memory peaks.
    disk.before_change = [this](View /*operation*/, const Bytes& /*name*/) { note_memory(); };
  }

  // Some are packed and some are blobs.
  static Bytes payload(int n) { return std::to_string(n) + Bytes(n * 7919 % 3000, static_cast<char>('a' + n % 26)); }
  static Bytes request(std::initializer_list<View> words) { return encode_request(words); }

  void note_memory() { peak = std::max(peak, pages.resident_bytes()); }
  void send(View requests) {
    broker.client().write(requests);
    note_memory();
    broker.advance(1ms);
    EXPECT_THAT(broker.client().receive(), testing::Not(testing::HasSubstr("-ERR")));
  }
  void fill_list(View key = "q") {
    for (int n = 0; n < messages; ++n) send(request({"RPUSH", key, payload(n)}));
  }
  void idle() {
    for (int i = 0; i < 200; ++i) broker.advance(20ms);
  }
  StorageStatus status() { return broker.broker().storage().status(); }

  MemoryDisk& disk = broker.disk();
  PagePool& pages = PagePool::of_thread();
  size_t peak = 0;
};

TEST_F(SpillTest, ABacklogOfEveryTypeOutgrowsMemorySurvivesACrashAndDrainsInOrder) {
  run("XGROUP CREATE s g 0 MKSTREAM\r\nQLIMIT s DELACKED");
  for (int n = 0; n < messages; ++n) {
    const Bytes number = std::to_string(n);
    const Bytes body = payload(n);
    send(request({"RPUSH", "q", body}) + request({"XADD", "s", "*", "f", body}) +
         request({"HSET", "job:" + number, "data", body}) + request({"ZADD", "z", number, body}) +
         request({"SET", "text:" + number, body}) + request({"SADD", "set", body}));
  }
  EXPECT_GT(pages.spilled_bytes(), 20 * limit);
  broker.restart();

  TestClient& client = broker.client();
  for (int n = 0; n < messages; ++n) {
    const Bytes number = std::to_string(n);
    const Resp entry = client.ask({"XREADGROUP", "GROUP", "g", "c", "COUNT", "1", "STREAMS", "s", ">"})
                           .elements.at(0)
                           .elements.at(1)
                           .elements.at(0);
    ASSERT_TRUE(entry.elements.at(1).elements.at(1).text == payload(n));
    ASSERT_TRUE(client.ask({"LPOP", "q"}).text == payload(n));
    ASSERT_TRUE(client.ask({"HGET", "job:" + number, "data"}).text == payload(n));
    ASSERT_TRUE(client.ask({"ZPOPMIN", "z"}).elements.at(0).text == payload(n));
    ASSERT_TRUE(client.ask({"GETDEL", "text:" + number}).text == payload(n));
    send(request({"XACK", "s", "g", entry.elements[0].text}) + request({"DEL", "job:" + number}) +
         request({"SREM", "set", payload(n)}));
  }
  EXPECT_EQ(run("DBSIZE"), "1");
  EXPECT_LT(peak, limit);
  idle();
  EXPECT_LE(status().extents_size, mib);
}

class ReadAheadTest : public SpillTest {
 protected:
  static constexpr int jobs = 600;
  static Bytes job(int n) { return std::to_string(n) + Bytes(4000, '.'); }

  void SetUp() override {
    run("XGROUP CREATE s g 0 MKSTREAM");
    for (int n = 0; n < jobs; ++n) {
      send(request({"RPUSH", "q", job(n)}) + request({"RPUSH", "other", job(n)}) +
           request({"XADD", "s", "*", "f", job(n)}));
    }
    broker.compact();
    broker.settings.maxmemory = limit;
    disk.before_access = [this](View operation, const Bytes& name, size_t offset, size_t size) {
      if (!name.starts_with(extent_file.prefix) || size < kib) return;
      const auto covers = [&](const Range& range) { return range.name == name && offset - range.offset < range.size; };
      if (operation == "read") waits += std::ranges::none_of(asked, covers) ? 1 : 0;
      if (operation != "read ahead") return;
      asked.push_back({name, offset, size});
      bytes_asked += size;
    };
    broker.restart();
  }
  void TearDown() override {
    disk.before_access = [](const auto&...) {};
    SpillTest::TearDown();
  }

  void expect_only_one_queue_was_read_and_in_time() const {
    EXPECT_LE(waits, 3);
    EXPECT_LT(bytes_asked, jobs * job(0).size() * 11 / 10);
    EXPECT_LT(asked.size(), jobs / 2);
  }

  struct Range {
    Bytes name;
    size_t offset;
    size_t size;
  };
  std::vector<Range> asked;
  size_t bytes_asked = 0;
  int waits = 0;
};

TEST_F(ReadAheadTest, AListThatWasFilledAmongOthersIsReadFromItsHead) {
  for (int n = 0; n < jobs; ++n) ASSERT_TRUE(broker.client().ask({"LPOP", "q"}).text == job(n));
  expect_only_one_queue_was_read_and_in_time();
}

TEST_F(ReadAheadTest, OrFromItsTail) {
  for (int n = jobs; n-- > 0;) ASSERT_TRUE(broker.client().ask({"RPOP", "q"}).text == job(n));
  expect_only_one_queue_was_read_and_in_time();
}

TEST_F(ReadAheadTest, AStreamIsReadFromItsGroupsCursor) {
  for (int n = 0; n < jobs; ++n) send("XREADGROUP GROUP g c COUNT 1 STREAMS s >\r\n");
  expect_only_one_queue_was_read_and_in_time();
}

TEST_F(ReadAheadTest, AStartOrATrimAsksForNothing) {
  EXPECT_EQ(run("LTRIM q 500 -1"), "+OK");
  EXPECT_EQ(bytes_asked, 0);
}

TEST_F(ReadAheadTest, ALookAtOneMessageReadsLittle) {
  run("LINDEX q 0\r\nLINDEX q 300");
  EXPECT_LT(bytes_asked, 64 * kib);
}

TEST_F(SpillTest, OneScriptOrSearchMayGoThroughMoreThanFits) {
  EXPECT_EQ(run({"EVAL", "for i = 1, 3000 do redis.call('RPUSH', 'q', string.rep('x', 1000) .. i) end", "0"}), "nil");
  broker.client().write("LPOS q absent\r\n");
  note_memory();
  EXPECT_LT(peak, limit);
}

TEST_F(SpillTest, RecoveryOfALongLogStaysInsideTheLimit) {
  broker.settings.maxmemory = 0;
  broker.settings.auto_aof_rewrite_min_size = gib;
  broker.restart();
  fill_list();
  EXPECT_EQ(pages.spilled_bytes(), 0);
  broker.stop();
  peak = 0;
  broker.settings.maxmemory = limit;
  broker.start();
  EXPECT_LT(peak, limit);
  EXPECT_TRUE(run("LINDEX q 7") == "'" + payload(7) + "'");
}

TEST_F(SpillTest, ARestartReadsNoPagesUnlessAllOfThemFit) {
  fill_list();
  broker.compact();
  const uint64_t before = pages.fetches();
  broker.restart();
  EXPECT_EQ(pages.fetches(), before);
  broker.settings.maxmemory = gib;
  broker.restart();
  EXPECT_EQ(pages.spilled_bytes(), 0);
}

TEST_F(SpillTest, PagesInUseStayInMemory) {
  run("HSET hot field value");
  const uint64_t before = pages.fetches();
  for (int n = 0; n < messages; ++n) send(request({"RPUSH", "q", payload(n)}) + "HGET hot field\r\n");
  EXPECT_GT(pages.spilled_bytes(), 3 * limit);
  EXPECT_LT(pages.fetches() - before, 3);
}

TEST_F(SpillTest, LoweringTheLimitSpillsAtOnce) {
  run("CONFIG SET maxmemory 0");
  fill_list();
  EXPECT_GT(pages.resident_bytes(), 3 * limit);
  run("CONFIG SET maxmemory 512kb");
  EXPECT_LT(pages.resident_bytes(), limit);
}

TEST_F(SpillTest, OtherMemoryLeavesLessForPages) {
  broker.other_memory = limit / 2;
  fill_list();
  EXPECT_LT(peak, limit / 2);
  EXPECT_FALSE(broker.broker().storage().is_out_of_memory());
  broker.other_memory = limit;
  EXPECT_TRUE(broker.broker().storage().is_out_of_memory());
  broker.other_memory = 0;
}

TEST_F(SpillTest, ExtentsThatAreMostlyDeadAreRewritten) {
  for (int n = 0; n < messages; ++n) {
    send(request({"RPUSH", "kept", payload(n)}) + request({"RPUSH", "a", payload(n)}) +
         request({"RPUSH", "b", payload(n)}));
  }
  run("COPY kept shared");
  const size_t full = status().extents_size;
  run("DEL a b");
  idle();
  EXPECT_LT(status().extents_size, full * 3 / 4);
  run("DEL shared");
  idle();
  const uint64_t compactions = status().compactions;
  idle();
  EXPECT_EQ(status().compactions, compactions);
  EXPECT_LT(status().extents_size, full / 3 * 3 / 2 + mib);
  EXPECT_TRUE(run("LINDEX kept 700") == "'" + payload(700) + "'");
}

TEST_F(SpillTest, PagesThatCannotBeWrittenStayInMemoryUntilTheyCan) {
  disk.before_change = [](View operation, const Bytes& name) {
    if (operation == "sync" && name.starts_with("extent-")) throw DiskError{"no space left"};
  };
  for (int n = 0; n < 290; ++n) send(request({"RPUSH", "q", payload(n)}));
  EXPECT_EQ(pages.spilled_bytes(), 0);
  disk.before_change = nullptr;
  idle();
  EXPECT_GT(pages.spilled_bytes(), 0);
}

TEST_F(SpillTest, ADamagedPageStopsTheBrokerWhenItIsRead) {
  fill_list();
  broker.compact();
  const Bytes name = extent_file.name(extent_file.list(disk).front());
  const auto flip = [](Bytes& contents) { contents[1000] ^= 1; };
  disk.tamper(name, flip);
  broker.restart();
  EXPECT_THAT([&] { run("LRANGE q 0 -1"); },
              testing::ThrowsMessage<DamagedFolder>(testing::HasSubstr(name + " is damaged at offset")));
  disk.tamper(name, flip);
  broker.restart();
}

}  // namespace
}  // namespace millrace::test
