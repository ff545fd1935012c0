#include "server/group/children.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>

#include "server/group/descriptor.h"

namespace millrace::group {
namespace {

constexpr std::chrono::seconds time_to_stop{15};
constexpr int cannot_execute = 127;

std::vector<char*> as_c_strings(std::vector<Bytes>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](Bytes& word) { return word.data(); });
  return pointers;
}

}  // namespace

Children::Children(std::vector<Child> children) : children_{std::move(children)} {
  std::signal(SIGCHLD, SIG_DFL);
  sigemptyset(&awaited_);
  for (const int number : {SIGINT, SIGTERM, SIGCHLD}) sigaddset(&awaited_, number);
  // One that nohup has turned off stays off.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaddset(&awaited_, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &awaited_, nullptr);
}

Children::~Children() {
  if (children_.empty()) return;
  stop(std::span{children_}.subspan(1));
  stop(std::span{children_}.first(1));
}

void Children::start(size_t index) {
  Child& child = children_[index];
  const std::vector<char*> arguments = as_c_strings(child.command);
  const std::vector<char*> environment = as_c_strings(child.environment);
  const Descriptor input{::open("/dev/null", O_RDONLY | O_CLOEXEC), "cannot open /dev/null"};
  const Descriptor log{::open(child.log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR),
                       "cannot open " + child.log.native()};
  const pid_t parent = ::getpid();
  const pid_t pid = ::fork();
  if (pid < 0) throw_errno("cannot start " + child.name);
  if (pid > 0) {
    child.pid = pid;
    return;
  }
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent) ::_exit(EXIT_FAILURE);
  ::setsid();  // So that Ctrl-C reaches only the parent, which stops them in order.
  ::dup2(input.number(), STDIN_FILENO);
  ::dup2(log.number(), STDOUT_FILENO);
  ::dup2(log.number(), STDERR_FILENO);
  ::closefrom(STDERR_FILENO + 1);
  pthread_sigmask(SIG_UNBLOCK, &awaited_, nullptr);
  ::execve(arguments.front(), arguments.data(), environment.data());
  ::_exit(cannot_execute);
}

std::optional<Children::Ending> Children::reap() {
  for (size_t index = 0; index < children_.size(); ++index) {
    pid_t& pid = children_[index].pid;
    int status = 0;
    if (pid == 0 || ::waitpid(pid, &status, WNOHANG) != pid) continue;
    pid = 0;
    return Ending{index, WIFEXITED(status) ? fmt::format("exited with status {}", WEXITSTATUS(status))
                                           : fmt::format("was ended by signal {}", WTERMSIG(status))};
  }
  return std::nullopt;
}

bool Children::rest(Duration time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const timespec timeout{seconds.count(), (time - seconds).count()};
  const int number = ::sigtimedwait(&awaited_, nullptr, &timeout);
  return number < 0 || number == SIGCHLD;
}

void Children::stop(std::span<Child> some) {
  const auto send = [&](int number) {
    for (const Child& child : some) {
      if (child.pid != 0) ::kill(child.pid, number);
    }
  };
  send(SIGTERM);
  send(SIGCONT);
  const Instant deadline = std::chrono::steady_clock::now() + time_to_stop;
  for (;;) {
    while (reap()) continue;
    if (std::ranges::none_of(some, &Child::pid)) return;
    if (is_in_a_hurry_ || std::chrono::steady_clock::now() > deadline) send(SIGKILL);
    if (!rest(std::chrono::milliseconds{100})) is_in_a_hurry_ = true;
  }
}

std::optional<std::filesystem::path> find_program(View name) {
  const char* const folders = std::getenv("PATH");
  for (const auto folder : absl::StrSplit(folders == nullptr ? "" : folders, ':', absl::SkipEmpty{})) {
    auto path = std::filesystem::path{Bytes{folder}} / name;
    if (::access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path)) return path;
  }
  return std::nullopt;
}

}  // namespace millrace::group
