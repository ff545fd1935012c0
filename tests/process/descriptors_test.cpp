#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <fstream>
#include <list>
#include <thread>

#include "tests/support/server_process.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

class DescriptorsTest : public testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(server.stop(SIGTERM), 0) << server.output(); }

  void allow_descriptors(rlim_t count) const {
    const rlimit limit{count, 160};
    ASSERT_EQ(prlimit(server.pid(), RLIMIT_NOFILE, &limit, nullptr), 0);
  }

  std::chrono::nanoseconds processor_time() const {
    clockid_t clock = 0;
    timespec time{};
    clock_getcpuclockid(server.pid(), &clock);
    clock_gettime(clock, &time);
    return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
  }

  TempFolder data;
  ServerProcess server{data, {"--maxmemory", "32mb", "--appendfsync", "no"}, {"prlimit", "--nofile=160"}};
  SocketClient client{server.port()};
};

TEST_F(DescriptorsTest, ClientsCannotTakeThoseThatTheDataFolderNeeds) {
  EXPECT_THAT(server.output(), testing::HasSubstr("maxclients is lowered from 10000 to 32"));
  std::list<SocketClient> crowd;
  for (int i = 0; i < 300; ++i) crowd.emplace_back(server.port());
  EXPECT_EQ(crowd.back().read().render(), "-ERR max number of clients reached");

  // This takes a new segment, extents to write and to read, an index and a manifest.
  const Bytes job(500'000, 'x');
  for (int i = 0; i < 100; ++i) client.ask({"RPUSH", "q", job});
  client.run("BGREWRITEAOF");
  while (client.info("aof_rewrite_in_progress") != "0") continue;
  EXPECT_EQ(client.info("aof_last_bgrewrite_status"), "ok");
  for (int i = 0; i < 100; ++i) ASSERT_TRUE(client.ask({"LPOP", "q"}).text == job);

  crowd.clear();
  while (client.info("connected_clients") != "1") continue;
  EXPECT_EQ(SocketClient{server.port()}.run("PING"), "+PONG");
}

TEST_F(DescriptorsTest, WithNoneLeftTheServerServesItsClientsAndWaitsQuietly) {
  // UBSan opens a pipe when it first checks a class's vptr, and calls the vptr invalid if it cannot. So the code that
  // pushes to a list that exists has to run once while there are descriptors.
  client.run("RPUSH q job");
  client.run("RPUSH q job");
  allow_descriptors(3);
  SocketClient latecomer{server.port()};
  while (server.is_running() && server.output().find("Cannot accept") == Bytes::npos) continue;
  const auto before = processor_time();
  std::this_thread::sleep_for(500ms);
  EXPECT_LT(processor_time() - before, 100ms) << "it spins";
  EXPECT_EQ(client.run("RPUSH q job"), "3");
  EXPECT_EQ(server.output().find("Cannot accept"), server.output().rfind("Cannot accept"));
  allow_descriptors(160);
  EXPECT_EQ(latecomer.run("LLEN q"), "3");
}

}  // namespace
}  // namespace millrace::test
