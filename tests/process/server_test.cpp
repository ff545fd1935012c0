#include <gmock/gmock.h>

#include <csignal>
#include <fstream>
#include <list>

#include "tests/support/server_process.h"

namespace millrace::test {
namespace {

using testing::HasSubstr;

class ServerTest : public testing::Test {
 protected:
  // Under the sanitizers, this is where a leak or a bad access would show.
  void TearDown() override { EXPECT_EQ(server.stop(SIGTERM), 0) << server.output(); }

  void await_blocked_clients(View count) {
    while (client.info("blocked_clients") != count) continue;
  }

  size_t mapped_bytes() const {
    size_t pages = 0;
    std::ifstream{"/proc/" + std::to_string(server.pid()) + "/statm"} >> pages;
    return pages * getpagesize();
  }

  TempFolder data;
  ServerProcess server{data, {"--maxclients", "30"}};
  SocketClient client{server.port()};
};

TEST_F(ServerTest, SigtermKeepsTheData) {
  client.run("RPUSH q job");
  SocketClient worker{server.port()};
  worker.write("BLPOP empty 0\r\n");
  await_blocked_clients("1");
  EXPECT_EQ(server.stop(SIGTERM), 0);
  EXPECT_THROW(worker.read(), Disconnected);
  const ServerProcess again{data};
  EXPECT_EQ(SocketClient{again.port()}.run("LPOP q"), "'job'");
}

TEST_F(ServerTest, AJobOnItsWayToAWorkerArrivesDespiteSignals) {
  SocketClient worker{server.port()};
  worker.write("BLPOP q 0\r\n");
  await_blocked_clients("1");
  const Bytes job(20 * mib, 'x');
  client.ask({"RPUSH", "q", job});
  for (const int signal : {SIGHUP, SIGTERM, SIGINT}) kill(server.pid(), signal);
  while (server.is_running() && server.output().find("Shutting down") == Bytes::npos) continue;
  worker.write("PING\r\n");
  EXPECT_TRUE(worker.read().elements.at(1).text == job);
  EXPECT_EQ(server.wait(), 0);
}

TEST_F(ServerTest, ShutdownEndsEvenARunawayScript) {
  client.run("CONFIG SET lua-time-limit 1");
  SocketClient runaway{server.port()};
  runaway.write("EVAL 'while true do end' 0\r\n");
  while (!client.run("PING").starts_with("-BUSY")) continue;
  EXPECT_THROW(client.run("SHUTDOWN NOSAVE"), Disconnected);
  EXPECT_EQ(server.wait(), 0);
}

TEST_F(ServerTest, ASecondServerIsKeptOutOfTheFolderAndOffThePort) {
  ServerProcess same_folder{data};
  EXPECT_EQ(same_folder.wait(), 1);
  EXPECT_THAT(same_folder.output(), HasSubstr("is in use by another server"));
  const TempFolder other;
  ServerProcess same_port{other, {"--port", std::to_string(server.port())}};
  EXPECT_EQ(same_port.wait(), 1);
  EXPECT_THAT(same_port.output(), HasSubstr("Address already in use"));
}

TEST_F(ServerTest, AWrongSettingIsAUsageError) {
  ServerProcess mistyped{data, {"--apendfsync", "no"}};
  EXPECT_EQ(mistyped.wait(), 2);
  EXPECT_THAT(mistyped.output(), HasSubstr("--appendfsync"));
}

TEST_F(ServerTest, AWorkerThatHasHungUpTakesNoJob) {
  for (int round = 1; round <= 20; ++round) {
    std::optional<SocketClient> worker{server.port()};
    worker->write("BLPOP q" + std::to_string(round) + " 0\r\n");
    await_blocked_clients("1");
    // Stopped, the server meets the push and the hang-up together, and the push first.
    kill(server.pid(), SIGSTOP);
    client.write("RPUSH q" + std::to_string(round) + " job\r\n");
    worker.reset();
    kill(server.pid(), SIGCONT);
    client.read();
    ASSERT_EQ(client.run("DBSIZE"), std::to_string(round));
  }
}

TEST_F(ServerTest, TimeoutsAndAlarmsWakeAnIdleServer) {
  EXPECT_EQ(client.run("BLPOP q 0.01"), "*nil");
  EXPECT_EQ(client.run("QDELAY later id IN 20 RPUSH q job"), "'id'");
  EXPECT_EQ(client.run("BLPOP q 0"), "['q', 'job']");
}

TEST_F(ServerTest, ALargeValueAndAPipelineWrittenBeforeAnyReadComeBackWhole) {
  Bytes large(20 * mib, '\0');
  for (size_t i = 0; i < large.size(); i += 1000) large[i] = static_cast<char>(i / 1000);
  const Bytes small(16 * kib, 'x');
  Bytes pipeline = encode_request(std::array<View, 3>{"RPUSH", "q", large}) + "LPOP q\r\n";
  for (int i = 0; i < 2000; ++i) pipeline += encode_request(std::array<View, 2>{"ECHO", small});
  client.write(pipeline);
  EXPECT_EQ(client.read().text, "1");
  EXPECT_TRUE(client.read().text == large);
  for (int i = 0; i < 2000; ++i) ASSERT_TRUE(client.read().text == small);
}

TEST_F(ServerTest, DeclaredLengthsCostNoMemory) {
  const size_t before = mapped_bytes();
  std::list<SocketClient> boasters;
  for (int i = 0; i < 20; ++i) {
    SocketClient& boaster = boasters.emplace_back(server.port());
    boaster.write("PING\r\n*16777216\r\n$500000000\r\nxx");
    boaster.read();
  }
  EXPECT_EQ(client.run("PING"), "+PONG");
  EXPECT_LT(mapped_bytes(), before + 400 * mib);
}

TEST_F(ServerTest, AClientThatIsHeldIsSlowedInsteadOfFillingItsBuffer) {
  ASSERT_EQ(client.run("CONFIG SET client-query-buffer-limit 4mb"), "+OK");
  const Bytes value(64 * kib, 'v');
  const Bytes request = encode_request(std::array<View, 3>{"SET", "k", value});
  client.run("CLIENT PAUSE 300 WRITE");
  constexpr int writes = 256;
  for (int i = 0; i < writes; ++i) client.write(request);
  for (int i = 0; i < writes; ++i) ASSERT_EQ(client.read().render(), "+OK");
}

TEST_F(ServerTest, ClientsPastTheLimitAreToldSo) {
  std::list<SocketClient> others;
  for (int i = 1; i < 30; ++i) others.emplace_back(server.port());
  EXPECT_EQ(SocketClient{server.port()}.read().render(), "-ERR max number of clients reached");
  EXPECT_EQ(others.back().run("PING"), "+PONG");
}

TEST_F(ServerTest, ASubscriberThatStopsReadingIsDroppedAndTheOthersGetEverything) {
  SocketClient stalled{server.port()};
  SocketClient reading{server.port()};
  stalled.run("SUBSCRIBE news");
  reading.run("SUBSCRIBE news");
  const Bytes message(mib, 'x');
  Bytes receivers;
  for (int i = 0; i < 64; ++i) {
    receivers = client.ask({"PUBLISH", "news", message}).text;
    ASSERT_TRUE(reading.read().elements.at(2).text == message);
  }
  EXPECT_EQ(receivers, "1");
}

TEST_F(ServerTest, TheExamplesRunTwice) {
  for (const View name : {"example-worker-fleet", "example-chat-room", "example-delayed-tasks"}) {
    for (int round = 0; round < 2; ++round) {
      Process example{{built_program(name), std::to_string(server.port())}};
      EXPECT_EQ(example.wait(), 0) << example.output();
    }
  }
}

TEST(Reference, TheDocsAreWhatTheDeclarationsGenerate) {
  for (const Bytes page : {"commands", "settings"}) {
    Process generator{{built_program("millrace"), "reference", page}};
    ASSERT_EQ(generator.wait(), 0);
    const std::ifstream file{MILLRACE_SOURCE_DIR "/docs/" + page + ".md"};
    EXPECT_EQ(generator.output(), (std::ostringstream{} << file.rdbuf()).str()) << "Run ./dev docs";
  }
}

}  // namespace
}  // namespace millrace::test
