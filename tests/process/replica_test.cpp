#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "broker/base/random.h"
#include "tests/support/server_process.h"

namespace millrace::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

bool comes_true(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{60};
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds{5});
  }
  return true;
}

Bytes noise(size_t size, uint64_t seed) {
  Random random{seed};
  Bytes bytes;
  while (bytes.size() < size) bytes += bytes_of(random());
  bytes.resize(size);
  return bytes;
}

/// A process that can be started again on its folder, with a client.
struct Replicant {
  void start(const std::vector<Bytes>& flags = {}) {
    process.emplace(data, flags);
    client.emplace(process->port());
  }
  Bytes address() const { return fmt::format("127.0.0.1:{}", process->port()); }
  bool logs(View text) const {
    return comes_true([&] { return process->output().find(text) != Bytes::npos; });
  }
  Bytes run_tool(std::vector<Bytes> arguments) const {
    arguments.insert(arguments.end(), {"--dir", data.path()});
    arguments.insert(arguments.begin(), built_program("millrace"));
    Process tool{std::move(arguments)};
    EXPECT_EQ(tool.wait(), 0) << tool.output();
    return tool.output();
  }

  TempFolder data;
  std::optional<ServerProcess> process;
  std::optional<SocketClient> client;
};

class ReplicaTest : public testing::Test {
 protected:
  // Under the sanitizers, this is where a link that outlives something would show.
  void TearDown() override {
    for (Replicant* node : {&copy, &original}) {
      if (!node->process) continue;
      if (node->process->is_running()) {
        EXPECT_EQ(node->process->stop(SIGTERM), 0);
      }
      EXPECT_FALSE(HasFailure()) << node->process->output();
    }
  }

  void start_copy(std::vector<Bytes> flags = {}) {
    flags.insert(flags.end(), {"--replicaof", original.address()});
    copy.start(flags);
  }

  /// Whether a write that is made now reaches the copy, and so all before it.
  bool catches_up() {
    const Bytes mark = original.client->run("INCR mark");
    return comes_true([&] { return copy.client->run("GET mark") == "'" + mark + "'"; });
  }

  Replicant original;
  Replicant copy;
};

TEST_F(ReplicaTest, ACopyTakesASpilledBacklogFollowsAndAfterAKillNeedsOnlyTheLog) {
  constexpr size_t jobs = 400;
  constexpr size_t job_size = 50'000;
  const auto push = [&](size_t from, size_t to) {
    for (size_t i = from; i < to; ++i) original.client->write(encode_request({{"RPUSH", "q", noise(job_size, i)}}));
    for (size_t i = from; i < to; ++i) original.client->read();
  };
  original.start({"--maxmemory", "8mb", "--history-seconds", "0"});
  push(0, jobs - 20);
  original.client->run("SAVE");
  ASSERT_TRUE(comes_true([&] { return std::stoul(original.client->info("spilled_bytes")) > 8 * mib; }));
  start_copy({"--maxmemory", "8mb"});
  push(jobs - 20, jobs - 10);
  ASSERT_TRUE(catches_up());
  EXPECT_EQ(copy.client->info("snapshots_taken"), "1");
  EXPECT_THAT(copy.client->run("LPOP q"), testing::StartsWith("-READONLY"));

  copy.process->stop(SIGKILL);
  push(jobs - 10, jobs);
  start_copy({"--maxmemory", "8mb"});
  ASSERT_TRUE(catches_up());
  EXPECT_EQ(original.client->info("snapshots_sent"), "1");
  EXPECT_EQ(copy.client->run("LLEN q"), std::to_string(jobs));
  for (size_t i = 0; i < jobs; ++i) {
    ASSERT_TRUE(copy.client->ask({"LINDEX", "q", std::to_string(i)}).text == noise(job_size, i)) << i;
  }
}

TEST_F(ReplicaTest, ALargeValueArrivesWhole) {
  original.start();
  start_copy();
  ASSERT_TRUE(catches_up());
  const Bytes value = noise(20'000'000, 1);
  original.client->ask({"SET", "large", value});
  ASSERT_TRUE(catches_up());
  EXPECT_TRUE(copy.client->ask({"GET", "large"}).text == value);
  EXPECT_EQ(original.client->info("snapshots_sent"), "1");
  EXPECT_THAT(copy.process->output(), Not(HasSubstr("Cannot follow")));
}

TEST_F(ReplicaTest, ACopyFindsItsOriginalByNameAndAgainAfterARestart) {
  original.start();
  const Bytes port = std::to_string(original.process->port());
  copy.start({"--replicaof", "localhost", port, "--announce-address", "copy.example"});
  ASSERT_TRUE(catches_up());
  EXPECT_THAT(original.client->info("slave0"), HasSubstr(fmt::format("ip=copy.example,port={}", copy.process->port())));
  original.process->stop(SIGKILL);
  EXPECT_TRUE(copy.logs("Cannot follow localhost:" + port));
  EXPECT_EQ(copy.client->run("GET mark"), "'1'");
  original.start({"--port", port});
  ASSERT_TRUE(catches_up());
  EXPECT_EQ(copy.client->info("snapshots_taken"), "1");
}

TEST_F(ReplicaTest, ACopyLogsInWithItsOwnPasswordOrAsAUserWhoMayOnlyReplicate) {
  original.start({"--requirepass", "hunter2"});
  original.client->run("AUTH hunter2");
  start_copy();
  EXPECT_TRUE(copy.logs("NOAUTH"));
  copy.client->run("CONFIG SET masterauth hunter3");
  EXPECT_TRUE(copy.logs("WRONGPASS"));
  original.client->run("ACL SETUSER node on >hunter3");
  copy.client->run("CONFIG SET masteruser node");
  EXPECT_TRUE(copy.logs("NOPERM"));
  EXPECT_EQ(original.client->info("snapshots_sent"), "0");
  original.client->run("ACL SETUSER node +replicate");
  ASSERT_TRUE(catches_up());
  EXPECT_THAT(
      copy.process->output() + copy.client->run("INFO") + copy.client->run("CONFIG GET *") + original.process->output(),
      Not(HasSubstr("hunter")));

  start_copy({"--requirepass", "hunter2"});
  copy.client->run("AUTH hunter2");
  EXPECT_TRUE(catches_up());
}

TEST_F(ReplicaTest, AConnectionBecomesALinkEvenAfterWaitingAndEndsCleanlyOnRubbish) {
  original.start();
  SocketClient node{original.process->port()};
  node.write("REPLICATE 1 LOG\r\nPING\r\n");
  EXPECT_THAT(node.read().render(), HasSubstr("cannot be pipelined"));
  EXPECT_EQ(node.read().render(), "+PONG");
  // A command that has waited runs while the next read is under way.
  original.client->run("CLIENT PAUSE 100");
  EXPECT_EQ(node.run("REPLICATE 1 LOG"), "+OK");
  node.write(Bytes(100'000, 'x'));
  EXPECT_EQ(node.read_to_end(), "");
  EXPECT_EQ(original.client->info("connected_clients"), "1");
}

TEST_F(ReplicaTest, NoToolCarriesANodesIdentityAlongAndARepairEndsIt) {
  original.start();
  start_copy();
  ASSERT_TRUE(catches_up());
  copy.client->run("SAVE");
  EXPECT_THAT(original.run_tool({"log"}), HasSubstr("replication epochs.BeginEpoch \"epochs\" epoch=(number=0 token="));
  ASSERT_EQ(copy.process->stop(SIGTERM), 0);
  std::ofstream{copy.data.path() / "incoming-extent-0000000001"} << "half of it";
  for (const char* tool : {"backup", "restore"}) {
    const TempFolder made;
    copy.run_tool({tool, made.path()});
    EXPECT_FALSE(exists(made.path() / "node"));
    EXPECT_FALSE(exists(made.path() / "incoming-extent-0000000001"));
    const ServerProcess server{made};
    EXPECT_EQ(SocketClient{server.port()}.run("KEYS *"), "['mark']");
  }
  const TempFolder exported;
  EXPECT_THAT(copy.run_tool({"export", exported.path() / "dump.rdb"}), Not(HasSubstr("Not carried")));
  EXPECT_THAT(copy.run_tool({"check", "--repair"}), HasSubstr("is sound"));
  EXPECT_TRUE(exists(copy.data.path() / "node"));

  std::ofstream{copy.data.path() / "manifest"} << "rubbish";
  EXPECT_THAT(copy.run_tool({"check", "--repair"}), AllOf(HasSubstr("is repaired"), HasSubstr("a new node")));
  EXPECT_FALSE(exists(copy.data.path() / "node"));
  start_copy();
  ASSERT_TRUE(catches_up());
  EXPECT_EQ(copy.client->info("snapshots_taken"), "1");
}

}  // namespace
}  // namespace millrace::test
