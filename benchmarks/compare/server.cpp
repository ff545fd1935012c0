#include "benchmarks/compare/server.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <fstream>
#include <sstream>

#include "benchmarks/compare/failure.h"

namespace millrace::bench {
namespace {

constexpr std::chrono::seconds longest_start{30};
constexpr const char* output_name = "output.txt";

std::filesystem::path make_folder(const std::filesystem::path& parent) {
  std::string path = std::filesystem::absolute(parent) / "bench-data-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) checked(-1, path.c_str());
  std::filesystem::create_directory(path + "/data");
  return path;
}

[[noreturn]] void become(std::vector<std::string>& command, const std::filesystem::path& output) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const int file = open(output.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  dup2(file, STDOUT_FILENO);
  dup2(file, STDERR_FILENO);
  std::vector<char*> words(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();
  execvp(words[0], words.data());
  std::perror(words[0]);
  _exit(EXIT_FAILURE);
}

}  // namespace

std::optional<std::string> info_field(Connection& connection, std::string_view section, std::string_view name) {
  const auto text = connection.call({"INFO", section}).bulk();
  const auto label = fmt::format("\n{}:", name);
  const auto at = text.find(label);
  if (at == std::string_view::npos) return std::nullopt;
  const auto value = text.substr(at + label.size());
  return std::string(value.substr(0, value.find('\r')));
}

Seconds cpu_time(pid_t pid) {
  std::string line;
  if (!std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), line)) fail("process {} is gone", pid);
  // Field 2 is the name in parentheses, and fields 14 to 17 are the times: see proc(5).
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  double ticks = 0;
  std::string field;
  for (int number = 3; number <= 17 && fields >> field; ++number) {
    if (number >= 14) ticks += std::stod(field);
  }
  return Seconds(ticks / static_cast<double>(sysconf(_SC_CLK_TCK)));
}

ServerProcess::ServerProcess(std::vector<std::string> command, const std::filesystem::path& parent)
    : ServerProcess(
          [&](Port port, const std::filesystem::path& data) {
            command.insert(command.end(), {"--port", std::to_string(port), "--dir", data});
            return command;
          },
          parent) {}

ServerProcess::ServerProcess(const CommandFor& command_for, const std::filesystem::path& parent)
    : port_(free_port()), folder_(make_folder(parent)) {
  command_ = command_for(port_, folder_ / "data");
  start();
}

void ServerProcess::start() {
  // Redis compacts in a child process. A process group lets us stop that too, and adopting it lets us wait for it.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  pid_ = checked(fork(), "fork");
  if (pid_ == 0) become(command_, folder_ / output_name);
  setpgid(pid_, pid_);  // The child does the same; either may run first.
}

void ServerProcess::stop() const {
  kill(-pid_, SIGKILL);
  while (waitpid(-pid_, nullptr, 0) > 0) {
  }
}

void ServerProcess::kill_and_restart() {
  stop();
  start();
}

double ServerProcess::disk_used() const {
  double bytes = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(folder_ / "data")) {
    std::error_code gone;
    if (const auto size = file.file_size(gone); !gone) bytes += static_cast<double>(size);
  }
  return bytes;
}

ServerProcess::~ServerProcess() {
  stop();
  std::error_code error;
  std::filesystem::remove_all(folder_, error);
  if (error) std::fprintf(stderr, "cannot remove %s: %s\n", folder_.c_str(), error.message().c_str());
  // The next server must not pay for this one's dirty pages and freed blocks.
  syncfs(Descriptor(open(folder_.parent_path().c_str(), O_RDONLY | O_CLOEXEC)).get());
}

std::optional<bool> ServerProcess::outcome() const {
  // WNOWAIT keeps the pid ours until the destructor has signalled it.
  siginfo_t exited{};
  checked(waitid(P_PID, pid_, &exited, WEXITED | WNOHANG | WNOWAIT), "waitid");
  if (exited.si_pid == 0) return std::nullopt;
  return exited.si_code == CLD_EXITED && exited.si_status == 0;
}

void ServerProcess::wait_until_listening() const {
  const auto deadline = Clock::now() + longest_start;
  Loop loop;
  while (!is_listening(port_)) {
    if (outcome()) fail("the server exited as it started");
    if (Clock::now() > deadline) fail("the server was not listening after {} s", longest_start.count());
    loop.run_for(std::chrono::milliseconds(20));
  }
}

std::string ServerProcess::output_tail() const {
  std::ifstream output(folder_ / output_name);
  std::deque<std::string> lines;
  for (std::string line; std::getline(output, line);) {
    lines.push_back(line);
    if (lines.size() > 5) lines.pop_front();
  }
  std::string tail;
  for (const auto& line : lines) tail += "\n  | " + line;
  return tail;
}

}  // namespace millrace::bench
