#include <absl/cleanup/cleanup.h>
#include <gmock/gmock.h>

#include <atomic>
#include <csignal>
#include <future>
#include <latch>
#include <thread>

#include "tests/support/server_process.h"

// `./dev tsan` runs this against a server that is built with ThreadSanitizer.
namespace millrace::test {
namespace {

// One worker's traffic, on keys of its own. A round's batch is large enough to be committed in the background.
class Load {
 public:
  static constexpr int rounds = 40;
  static constexpr int depth = 32;

  Load(uint16_t port, int number) : client_{port}, name_{std::to_string(number)} {}

  void produce() {
    client_.run("XGROUP CREATE stream" + name_ + " g 0 MKSTREAM");
    for (int round = 0; round < rounds; ++round) {
      Bytes requests;
      const auto add = [&](std::initializer_list<View> words) { requests += encode_request(words); };
      for (int n = round * depth; n < (round + 1) * depth; ++n) {
        const Bytes id = std::to_string(n);
        add({"RPUSH", "list" + name_, payload(n)});
        add({"XADD", "stream" + name_, "MAXLEN", "100", "*", "f", payload(n)});
        add({"XREADGROUP", "GROUP", "g", "c", "STREAMS", "stream" + name_, ">"});
        add({"EVAL", "return redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])", "1", "hash" + name_, id, payload(n)});
        add({"QDELAY", "later" + name_, id, "IN", "5", "PUBLISH", "news", id});
        add({"SET", name_ + ":" + id, id, "PX", "50"});
      }
      client_.write(requests);
      for (int i = 0; i < 6 * depth; ++i) ASSERT_NE(client_.read().marker, '-');
      if (round % 8 == 7) client_.run("BGREWRITEAOF");
    }
  }

  void consume(int first, int end) {
    for (int n = first; n < end; ++n) {
      client_.write("LPOP list" + name_ + "\r\nHDEL hash" + name_ + " " + std::to_string(n) + "\r\n");
    }
    for (int n = first; n < end; ++n) {
      ASSERT_TRUE(client_.read().text == payload(n)) << n;
      ASSERT_EQ(client_.read().text, "1");
    }
  }

 private:
  static Bytes payload(int n) { return std::to_string(n) + Bytes(n * 7919 % 12'000, 'x'); }

  SocketClient client_;
  Bytes name_;
};

// A scraper, or a browser with a tail open. It goes round the pages until the server stops.
void watch(uint16_t port, const std::atomic<bool>& is_stopping, std::latch& has_seen_all) {
  constexpr std::array<View, 10> requests{"GET /metrics",
                                          "GET /readyz",
                                          "GET /api/overview",
                                          "GET /api/queues",
                                          "GET /api/groups",
                                          "GET /api/schedule",
                                          "GET /api/clients",
                                          "GET /api/queue?key=stream0",
                                          "GET /api/messages?key=list0",
                                          "POST /api/tail?id=1&kind=channel&name=news"};
  size_t served = 0;
  try {
    while (true) {
      const SocketClient client{port};
      client.write(Bytes{requests[served % requests.size()]} +
                   " HTTP/1.1\r\nX-Requested-With: millrace\r\nConnection: close\r\n\r\n");
      const Bytes response = client.read_to_end();
      if (is_stopping) break;
      // Under a sanitizer, the engine can take longer than a request waits.
      if (response.starts_with("HTTP/1.1 503 ")) continue;
      EXPECT_THAT(response, testing::StartsWith("HTTP/1.1 200 "));
      if (++served == requests.size()) has_seen_all.count_down();
    }
  } catch (const Disconnected& error) {
    EXPECT_TRUE(is_stopping) << error.what();
  }
  if (served < requests.size()) has_seen_all.count_down();
}

class ThreadsTest : public testing::TestWithParam<Bytes> {
 protected:
  // It stops the server in the middle of a compaction.
  void serve(const std::function<void(Load&)>& work) {
    ServerProcess server{
        data,
        {"--appendfsync", GetParam(), "--maxmemory", "40mb", "--auto-aof-rewrite-min-size", "8mb", "--http-port", "0"}};
    const Resp setting = SocketClient{server.port()}.ask({"CONFIG", "GET", "http-port"});
    const auto http_port = static_cast<uint16_t>(std::stoul(setting.elements[1].text));
    std::atomic<bool> is_stopping = false;
    std::latch have_seen_all{2};
    std::array<std::jthread, 2> watchers;
    for (auto& watcher : watchers) watcher = std::jthread{[&] { watch(http_port, is_stopping, have_seen_all); }};
    const absl::Cleanup end_watchers = [&] { is_stopping = true; };
    try {
      std::array<std::future<void>, 3> workers;
      for (int number = 0; number < 3; ++number) {
        workers[number] = std::async(std::launch::async, [&, number] {
          Load load{server.port(), number};
          work(load);
        });
      }
      for (auto& worker : workers) worker.get();
      have_seen_all.wait();
      SocketClient client{server.port()};
      while (client.info("aof_rewrite_in_progress") != "0") continue;
      compactions += std::stoul(client.info("aof_rewrites"));
      spilled += std::stoul(client.info("spilled_bytes"));
      client.run("BGREWRITEAOF");
    } catch (const Disconnected& error) {
      ADD_FAILURE() << error.what();
    }
    is_stopping = true;
    EXPECT_EQ(server.stop(SIGTERM), 0) << server.output();
    EXPECT_THAT(server.output(), testing::Not(testing::HasSubstr("Sanitizer")));
  }

  TempFolder data;
  size_t compactions = 0;
  size_t spilled = 0;
};

TEST_P(ThreadsTest, SpillCompactionCommitsAndShutdownRunTogether) {
  constexpr int messages = Load::rounds * Load::depth;
  serve([](Load& load) {
    load.produce();
    load.consume(0, messages / 4);
  });
  serve([](Load& load) { load.consume(messages / 4, messages); });
  EXPECT_GT(compactions, 1);
  EXPECT_GT(spilled, 0);
}

INSTANTIATE_TEST_SUITE_P(Modes, ThreadsTest, testing::Values("always", "everysec"));

}  // namespace
}  // namespace millrace::test
