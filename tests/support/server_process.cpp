#include "tests/support/server_process.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>
#include <utility>

namespace millrace::test {
namespace {

std::vector<Bytes> server_command(const TempFolder& data, const std::vector<Bytes>& flags, std::vector<Bytes> command) {
  command.insert(command.end(), {built_program("millrace"), "--port", "0", "--http-port", "off", "--dir", data.path()});
  command.insert(command.end(), flags.begin(), flags.end());
  return command;
}

}  // namespace

Bytes built_program(View name) { return std::filesystem::canonical("/proc/self/exe").replace_filename(name); }

TempFolder::TempFolder() {
  Bytes pattern = std::filesystem::temp_directory_path() / "millrace-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::system_error{errno, std::generic_category(), pattern};
  path_ = pattern;
}

Process::Process(std::vector<Bytes> command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (Bytes& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  const int log = open((scratch_.path() / "output").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  pid_ = fork();
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    execvp(arguments[0], arguments.data());
    _exit(127);
  }
  close(log);
  if (pid_ < 0) throw std::runtime_error{"cannot start " + command[0]};
}

Process::~Process() { stop(SIGKILL); }

Bytes Process::output() const {
  std::ifstream file{scratch_.path() / "output"};
  return (std::ostringstream{} << file.rdbuf()).str();
}

bool Process::reap(int options) {
  int status = 0;
  if (!status_ && waitpid(pid_, &status, options) == pid_) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return status_.has_value();
}

bool Process::is_running() { return !reap(WNOHANG); }

int Process::wait() {
  reap(0);
  return status_.value_or(-1);
}

int Process::stop(int signal) {
  if (!status_) kill(pid_, signal);
  return wait();
}

ServerProcess::ServerProcess(const TempFolder& data, const std::vector<Bytes>& flags, std::vector<Bytes> launcher)
    : Process{server_command(data, flags, std::move(launcher))} {
  constexpr View ready = "Ready to accept connections on 127.0.0.1:";
  while (port_ == 0 && is_running()) {
    std::this_thread::sleep_for(std::chrono::milliseconds{2});
    const Bytes log = output();
    if (const size_t at = log.find(ready); at != Bytes::npos) {
      port_ = static_cast<uint16_t>(std::stoi(log.substr(at + ready.size())));
    }
  }
}

SocketClient::SocketClient(uint16_t port) : socket_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)} {
  const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return;
  close(socket_);
  throw Disconnected{"cannot connect"};
}

SocketClient::~SocketClient() { close(socket_); }

void SocketClient::write(View bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0) throw Disconnected{"cannot write"};
    bytes.remove_prefix(count);
  }
}

Resp SocketClient::read() {
  while (true) {
    View rest = View{received_}.substr(consumed_);
    if (auto reply = Resp::take(rest)) {
      consumed_ = received_.size() - rest.size();
      return *std::move(reply);
    }
    received_.erase(0, std::exchange(consumed_, 0));
    const size_t size = received_.size();
    received_.resize(size + std::max(size, 64 * kib));
    const ssize_t count = recv(socket_, &received_[size], received_.size() - size, 0);
    received_.resize(size + std::max<ssize_t>(count, 0));
    if (count <= 0) throw Disconnected{"cannot read"};
  }
}

Bytes SocketClient::read_to_end() const {
  Bytes bytes;
  std::array<char, 16 * kib> piece{};
  for (ssize_t count = 0; (count = recv(socket_, piece.data(), piece.size(), 0)) > 0;)
    bytes.append(piece.data(), count);
  return bytes;
}

Resp SocketClient::ask(std::initializer_list<View> words) {
  write(encode_request(words));
  return read();
}

Bytes SocketClient::run(View inline_request) {
  write(Bytes{inline_request} + "\r\n");
  return read().render();
}

Bytes SocketClient::info(View field) {
  const Bytes text = ask({"INFO"}).text;
  const Bytes rest = text.substr(text.find("\n" + Bytes{field} + ":")).substr(field.size() + 2);
  return rest.substr(0, rest.find('\r'));
}

}  // namespace millrace::test
