#include <gmock/gmock.h>

#include "broker/resp/output.h"
#include "broker/store/page_pool.h"
#include "server/broker.h"
#include "tests/support/command_test.h"

namespace millrace::test {
namespace {

using testing::HasSubstr;

class ClientMemoryTest : public CommandTest {
 protected:
  static constexpr size_t allowed = mib;
  static constexpr View too_large =
      "-ERR the reply would pass 524288 bytes, the most that maxmemory allows; ask for it in parts";

  void SetUp() override {
    broker.settings.maxmemory = 4 * allowed;
    broker.restart();
    EngineOptions options = broker.engine().options();
    options.client_memory = allowed;  // Below the least that a server has.
    broker.engine().set_options(options);
  }
  void TearDown() override {
    broker.restart();
    CommandTest::TearDown();
  }

  void fill(View command, int count) {
    for (int n = 0; n < count; ++n) run(Bytes{command} + " " + std::to_string(n) + Bytes(10'000, 'x'));
  }
  std::vector<TestClient*> connect_slow_readers(size_t count) {
    std::vector<TestClient*> clients(count);
    for (TestClient*& client : clients) (client = &broker.connect())->set_reading(false);
    return clients;
  }
  static size_t count_closed(const std::vector<TestClient*>& clients) {
    return std::ranges::count_if(clients, &TestClient::closed);
  }
};

TEST_F(ClientMemoryTest, AReplyPastTheLimitIsRefusedBeforeItsPagesAreRead) {
  fill("RPUSH q", 800);
  const uint64_t fetches = PagePool::of_thread().fetches();
  EXPECT_EQ(run("PING\r\nLRANGE q 0 -1\r\nLLEN q"), "+PONG | " + Bytes{too_large} + " | 800");
  EXPECT_LT(PagePool::of_thread().fetches() - fetches, 80);
  EXPECT_EQ(broker.client().ask({"LRANGE", "q", "0", "39"}).elements.size(), 40);
}

TEST_F(ClientMemoryTest, NorIsAStreamReadThroughToCountItsEntries) {
  fill("XADD s * f", 800);
  const uint64_t fetches = PagePool::of_thread().fetches();
  EXPECT_EQ(run("XRANGE s - +"), too_large);
  EXPECT_LT(PagePool::of_thread().fetches() - fetches, 80);
}

TEST_F(ClientMemoryTest, AWriteWhoseReplyIsRefusedTakesNothing) {
  fill("RPUSH q", 100);
  fill("XADD s * f", 100);
  fill("ZADD z 1", 100);
  EXPECT_EQ(run("LPOP q 100\r\nLLEN q"), Bytes{too_large} + " | 100");
  EXPECT_EQ(run("ZPOPMIN z 100\r\nZCARD z"), Bytes{too_large} + " | 100");
  EXPECT_EQ(run("XRANGE s - +"), too_large);
  run("XGROUP CREATE s g 0");
  const Resp read = broker.client().ask({"XREADGROUP", "GROUP", "g", "c", "STREAMS", "s", ">"});
  const size_t received = read.marker == '-' ? 0 : read.elements.at(0).elements.at(1).elements.size();
  EXPECT_EQ(broker.client().ask({"XPENDING", "s", "g"}).elements.at(0).text, std::to_string(received));
}

TEST_F(ClientMemoryTest, ATransactionIsRefusedWholeOrNotAtAll) {
  fill("RPUSH q", 40);
  run("MULTI\r\nLRANGE q 0 -1\r\nLRANGE q 0 -1\r\nDEL q");
  EXPECT_EQ(run("EXEC\r\nLLEN q"),
            "-EXECABORT Transaction discarded because of: " + Bytes{too_large.substr(1)} + " | 40");
  run("MULTI\r\nSET changed 1\r\nLRANGE q 0 -1\r\nLRANGE q 0 -1\r\nDEL q");
  EXPECT_EQ(broker.client().ask({"EXEC"}).elements.at(2).elements.size(), 40);
}

TEST_F(ClientMemoryTest, NoWorkerIsDroppedWithAJobInItsReply) {
  const Bytes job(200'000, 'x');
  const auto workers = connect_slow_readers(20);
  for (TestClient* worker : workers) {
    worker->run("BLPOP q 0");
    run({"RPUSH", "staged", job});
  }
  run("RENAME staged q");
  for (TestClient* worker : workers) {
    worker->set_reading(true);
    EXPECT_TRUE(worker->receive() == "['q', '" + job + "']");
  }
}

TEST_F(ClientMemoryTest, OneElementOfAnySizePasses) {
  const Bytes job(3 * allowed, 'x');
  run({"RPUSH", "q", "before", job, "after"});
  EXPECT_TRUE(broker.client().ask({"LRANGE", "q", "0", "-1"}).elements.at(1).text == job);
}

TEST_F(ClientMemoryTest, PipelinesAreHeldBackBeforeAnyoneIsDropped) {
  fill("RPUSH q", 1);
  const auto readers = connect_slow_readers(10);
  for (TestClient* reader : readers) {
    for (int i = 0; i < 100; ++i) reader->write("LINDEX q 0\r\n");
    reader->write("INCR done\r\n");
  }
  broker.settle();
  EXPECT_LT(Output::usage().held, allowed);
  for (TestClient* reader : readers) reader->set_reading(true);
  EXPECT_EQ(run("GET done"), "'10'");
}

TEST_F(ClientMemoryTest, TheSlowReadersThatHoldMostAreDropped) {
  fill("RPUSH q", 30);
  const auto readers = connect_slow_readers(50);
  for (TestClient* reader : readers) {
    reader->write("LRANGE q 0 -1\r\n");
    ASSERT_LT(Output::usage().held, 2 * allowed);
  }
  EXPECT_EQ(run("LLEN q"), "30");
  EXPECT_GT(count_closed(readers), 40);
  EXPECT_LT(count_closed(readers), 50);
}

TEST_F(ClientMemoryTest, AMessageThatSubscribersShareCountsOnce) {
  const auto subscribers = connect_slow_readers(50);
  for (TestClient* subscriber : subscribers) subscriber->run("SUBSCRIBE news");
  for (int i = 0; i < 4; ++i) EXPECT_EQ(run({"PUBLISH", "news", Bytes(100'000, 'x')}), "50");
  EXPECT_EQ(count_closed(subscribers), 0);
}

TEST_F(ClientMemoryTest, UnfinishedRequestsAndTransactionsCountToo) {
  const Bytes part(700'000, 'x');
  const std::array<Bytes, 2> starts{"*2\r\n$4\r\nECHO\r\n$900000\r\n" + part,
                                    "MULTI\r\n" + encode_request(std::array<View, 3>{"SET", "k", part})};
  for (const Bytes& start : starts) {
    Bytes told;
    std::vector<TestClient*> writers(4);
    for (TestClient*& writer : writers) (writer = &broker.connect())->run(start);
    for (TestClient* writer : writers) told += writer->receive();
    EXPECT_EQ(count_closed(writers), 2);
    EXPECT_THAT(told, HasSubstr("-OOM clients' requests and replies take more memory"));
    for (TestClient* writer : writers) writer->hang_up();
  }
}

}  // namespace
}  // namespace millrace::test
