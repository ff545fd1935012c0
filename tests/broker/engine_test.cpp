#include "broker/engine/engine.h"

#include <gmock/gmock.h>

#include "tests/support/command_test.h"

namespace millrace::test {
namespace {

using EngineTest = CommandTest;
using namespace std::string_literals;
using testing::StartsWith;

TEST_F(EngineTest, NamesUnknownCommandsAndWrongArities) {
  EXPECT_EQ(run("NOPE a b"), "-ERR unknown command 'NOPE', with args beginning with: 'a' 'b' ");
  EXPECT_EQ(run("lPuSh q"), "-ERR wrong number of arguments for 'lpush' command");
  EXPECT_EQ(run("CLIENT nope"), "-ERR unknown subcommand 'nope'. Try CLIENT HELP.");
  EXPECT_THAT(run("client|id"), StartsWith("-ERR unknown command"));
}

TEST_F(EngineTest, AClientsWordsCannotForgeAReply) {
  EXPECT_EQ(run({"a\r\n+OK\0b"s}), "-ERR unknown command 'a  +OK b'");
}

TEST_F(EngineTest, AMalformedFrameEndsOnlyItsOwnConnectionAfterEarlierReplies) {
  TestClient& sloppy = broker.connect();
  EXPECT_EQ(sloppy.run("RPUSH q a\r\n*1\r\n$x\r\nRPUSH q b"), "1 | -ERR Protocol error: invalid bulk length");
  EXPECT_TRUE(sloppy.closed());
  EXPECT_EQ(run("LRANGE q 0 -1"), "['a']");
}

TEST_F(EngineTest, AnHttpPostRunsNoCommand) {
  TestClient& browser = broker.connect();
  EXPECT_EQ(browser.run("POST / HTTP/1.1\r\nHost: localhost\r\n\r\nRPUSH q a"),
            "-ERR Protocol error: this is not an HTTP port");
  EXPECT_EQ(run("LLEN q"), "0");
}

TEST_F(EngineTest, AClientThatHasNotLoggedInMaySendLittle) {
  broker.settings.requirepass = "secret";
  broker.restart();
  EXPECT_EQ(broker.connect().run("*11"), "-ERR Protocol error: invalid multibulk length");
  EXPECT_EQ(broker.connect().run("*1\r\n$16385"), "-ERR Protocol error: invalid bulk length");
  EXPECT_EQ(run("AUTH secret\r\n*3\r\n$5\r\nRPUSH\r\n$1\r\nq\r\n$20000\r\n" + Bytes(20'000, 'x')), "+OK | 1");
}

TEST_F(EngineTest, AClientThatHasNotLoggedInCannotPileUpRequests) {
  broker.settings.requirepass = "secret";
  broker.restart();
  TestClient& stranger = broker.connect();
  stranger.set_reading(false);
  for (int i = 0; i < 50'000; ++i) stranger.write("PING\r\n");
  broker.settle();
  EXPECT_TRUE(stranger.closed());
}

TEST_F(EngineTest, RequestsSentBeforeTheEndOfInputAreAnswered) {
  TestClient& piped = broker.connect();
  piped.write("RPUSH q a\r\nLLEN q\r\nRPUSH q unfinis");
  piped.hang_up();
  EXPECT_EQ(piped.receive(), "1 | 1");
  EXPECT_TRUE(piped.closed());
}

TEST_F(EngineTest, AClientThatDoesNotReadIsHeldBackAndLosesNothing) {
  run({"RPUSH", "big", Bytes(mib, 'x')});
  TestClient& slow = broker.connect();
  slow.set_reading(false);
  for (int i = 0; i < 40; ++i) slow.write("LINDEX big 0\r\nRPUSH done x\r\n");
  broker.settle();
  EXPECT_EQ(run("LLEN done"), "15");
  slow.set_reading(true);
  EXPECT_EQ(run("LLEN done"), "40");
  EXPECT_THAT(slow.receive(), testing::EndsWith("x' | 40"));
}

TEST_F(EngineTest, RequestsPiledUpBehindAWaitAreBounded) {
  broker.settings.client_query_buffer_limit = mib;
  broker.restart();
  TestClient& worker = broker.connect();
  EXPECT_EQ(worker.run("BLPOP q 0\r\n" + Bytes(2 * mib, '\n')),
            "-ERR Protocol error: waiting requests are larger than client-query-buffer-limit");
  EXPECT_EQ(run("RPUSH q job\r\nLLEN q"), "1 | 1");
}

// A disk that takes as long as the test likes, for batches that always count as large.
struct SlowJournal final : Journal {
  bool commit() override { return true; }
  size_t bytes_to_sync() const override { return has_effects ? gib : 0; }
  void start_commit(const std::function<void()>& /*wake*/) override { committing = std::exchange(has_effects, false); }
  bool is_committing() override { return committing; }
  bool is_waiting_for_space() const override { return false; }
  Shortage shortage_for(size_t /*bytes*/) override { return {}; }
  bool holds_snapshot() const override { return false; }
  void maintain() override {}
  std::optional<Instant> next_maintenance() const override { return std::nullopt; }

  bool has_effects = false;
  bool committing = false;
};

TEST(OverlappedCommit, EachReplyWaitsForItsOwnBatchAndNoLaterOne) {
  SlowJournal journal;
  TestBroker broker;
  broker.engine().commit_to(&journal);
  TestClient& writer = broker.client();
  TestClient& reader = broker.connect();
  TestClient& leaver = broker.connect();
  const auto after_a_commit = [&] {
    journal.committing = false;
    broker.settle();
    return writer.receive() + " / " + reader.receive() + " / " + leaver.receive();
  };

  journal.has_effects = true;
  leaver.write("PING\r\n");
  EXPECT_EQ(writer.run("RPUSH q first"), "");
  journal.has_effects = true;
  EXPECT_EQ(writer.run("RPUSH q second"), "");
  EXPECT_EQ(reader.run("LLEN q"), "");
  EXPECT_EQ(leaver.run("QUIT"), "");

  EXPECT_EQ(after_a_commit(), "1 /  / +PONG");
  EXPECT_FALSE(leaver.closed());
  EXPECT_EQ(after_a_commit(), "2 / 2 / +OK");
  EXPECT_TRUE(leaver.closed());
}

TEST_F(EngineTest, ASmallHashOrSetOfLongEntriesIsScannedByCount) {
  for (int i = 0; i < 72; ++i) {
    const Bytes name = Bytes(70, 'x') + std::to_string(i);
    run("HSET h " + name + " v\r\nSADD s " + name);
  }
  for (const auto& [command, key, words_each] : {std::tuple{"HSCAN", "h", 2}, std::tuple{"SSCAN", "s", 1}}) {
    const Resp first = broker.client().ask({command, key, "0", "COUNT", "50"});
    const Resp rest = broker.client().ask({command, key, first.elements[0].text, "COUNT", "50"});
    EXPECT_GE(first.elements[1].elements.size(), 50 * words_each);
    EXPECT_EQ(first.elements[1].elements.size() + rest.elements[1].elements.size(), 72 * words_each);
    EXPECT_EQ(rest.elements[0].text, "0");
  }
}

TEST_F(EngineTest, ASetOfOver128IsScannedByCountUnlessItHoldsIntegers) {
  for (int i = 0; i < 129; ++i) run("SADD words w" + std::to_string(i) + "\r\nSADD numbers " + std::to_string(i));
  EXPECT_NE(broker.client().ask({"SSCAN", "words", "0", "COUNT", "50"}).elements[0].text, "0");
  EXPECT_EQ(broker.client().ask({"SSCAN", "numbers", "0", "COUNT", "50"}).elements[0].text, "0");
}

TEST_F(EngineTest, AMoveOrTrimThatChangesNothingStillTripsAWatch) {
  EXPECT_EQ(run("RPUSH q a\r\nWATCH q\r\nLMOVE q q LEFT LEFT\r\nMULTI\r\nEXEC"), "1 | +OK | 'a' | +OK | *nil");
  EXPECT_EQ(run("WATCH q\r\nLTRIM q 0 -1\r\nMULTI\r\nEXEC"), "+OK | +OK | +OK | *nil");
}

TEST_F(EngineTest, AnIdleBrokerSetsNoTimer) {
  run("RPUSH q a");
  broker.advance(1s);
  EXPECT_EQ(broker.engine().next_deadline(), std::nullopt);
}

}  // namespace
}  // namespace millrace::test
