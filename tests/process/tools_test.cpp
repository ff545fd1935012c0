#include <gmock/gmock.h>

#include <csignal>
#include <fstream>

#include "tests/support/server_process.h"

namespace millrace::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

/// The exit status, and then the output.
Bytes run_millrace(std::vector<Bytes> arguments) {
  arguments.insert(arguments.begin(), built_program("millrace"));
  Process process{std::move(arguments)};
  const int status = process.wait();
  return std::to_string(status) + " " + process.output();
}

TEST(ToolsProcess, UndoAFlushOfARunningBroker) {
  const TempFolder data;
  const TempFolder backup;
  const TempFolder restored;
  const ServerProcess server{data};
  SocketClient client{server.port()};
  for (const View request : {"RPUSH q a b", "SAVE", "LPOP q", "FLUSHALL", "SAVE"}) client.run(request);

  EXPECT_THAT(run_millrace({"log", "--flushes", data.path()}), AllOf(StartsWith("0 "), HasSubstr("FLUSHALL")));
  EXPECT_THAT(run_millrace({"check", data.path()}), StartsWith("0 "));
  EXPECT_THAT(run_millrace({"check", "--repair", "--dir", data.path()}), AllOf(StartsWith("1 "), HasSubstr("in use")));
  EXPECT_THAT(run_millrace({"backup", "--dir", data.path(), backup.path()}), StartsWith("0 "));
  EXPECT_THAT(run_millrace({"restore", backup.path(), restored.path(), "--time", "2001-02-03T04:05:06+01:00"}),
              AllOf(StartsWith("1 "), HasSubstr("2001-02-03T03:05:06.000Z"), HasSubstr("from position 0")));
  EXPECT_THAT(run_millrace({"restore", backup.path(), "--to", restored.path(), "--before-flush"}), StartsWith("0 "));
  const ServerProcess second{restored};
  EXPECT_EQ(SocketClient{second.port()}.run("LRANGE q 0 -1"), "['b']");
}

TEST(ToolsProcess, ARefusalNamesTheWayOutAndARepairKeepsTheOriginals) {
  const TempFolder data;
  {
    ServerProcess server{data};
    SocketClient client{server.port()};
    for (const View request : {"RPUSH q a", "SAVE"}) client.run(request);
    server.stop(SIGTERM);
  }
  std::ofstream{data.path() / "extent-0000000001"} << "rubbish";
  EXPECT_THAT(ServerProcess{data}.output(), AllOf(HasSubstr("millrace check"), HasSubstr("millrace restore")));
  EXPECT_THAT(run_millrace({"check", data.path()}), AllOf(StartsWith("1 "), HasSubstr("extent-0000000001")));
  EXPECT_THAT(run_millrace({"check", data.path(), "--repair"}), StartsWith("0 "));
  const ServerProcess server{data};
  EXPECT_EQ(SocketClient{server.port()}.run("LRANGE q 0 -1"), "['a']");
  Bytes original;
  for (const auto& entry : std::filesystem::directory_iterator{data.path()}) {
    if (entry.is_directory()) std::ifstream{entry.path() / "extent-0000000001"} >> original;
  }
  EXPECT_EQ(original, "rubbish");
}

TEST(ToolsProcess, MistakesAreRefusedAndCreateNothing) {
  const TempFolder empty;
  const Bytes dir = empty.path();
  EXPECT_THAT(run_millrace({"check", dir}), AllOf(StartsWith("1 "), HasSubstr("not a data folder")));
  EXPECT_THAT(run_millrace({"check", "--repair", dir + "/absent"}), StartsWith("1 "));
  EXPECT_THAT(run_millrace({"backup", dir, dir + "/copy"}), StartsWith("1 "));
  EXPECT_THAT(run_millrace({"backup", "--dir", dir}), AllOf(StartsWith("2 "), HasSubstr("needs a folder")));
  EXPECT_THAT(run_millrace({"log", dir, "--since", "yesterday"}), AllOf(StartsWith("2 "), HasSubstr("ISO 8601")));
  EXPECT_THAT(run_millrace({"log", dir, "--nonsense"}), StartsWith("2 "));
  EXPECT_THAT(run_millrace({"restore", "--help"}), AllOf(StartsWith("0 "), HasSubstr("--before-flush")));
  EXPECT_TRUE(std::filesystem::is_empty(empty.path()));
}

}  // namespace
}  // namespace millrace::test
