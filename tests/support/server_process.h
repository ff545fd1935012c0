#pragma once

#include <sys/types.h>

#include <filesystem>
#include <vector>

#include "tests/support/resp_text.h"

namespace millrace::test {

/// A folder that is removed with the object.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  ~TempFolder() { std::filesystem::remove_all(path_); }
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// A child process, whose standard output and error are kept. It is killed with the object, or with the test.
class Process {
 public:
  explicit Process(std::vector<Bytes> command);
  ~Process();

  pid_t pid() const { return pid_; }
  Bytes output() const;
  bool is_running();
  /// Gives the exit status, or 128 plus the signal that ended it.
  int wait();
  int stop(int signal);

 private:
  bool reap(int options);

  TempFolder scratch_;
  pid_t pid_;
  std::optional<int> status_;
};

/// The `millrace` program on a free port of the loopback address.
class ServerProcess : public Process {
 public:
  /// Returns when it accepts connections, or has exited. A `launcher` is a command that runs its last arguments.
  explicit ServerProcess(const TempFolder& data, const std::vector<Bytes>& flags = {},
                         std::vector<Bytes> launcher = {});
  uint16_t port() const { return port_; }

 private:
  uint16_t port_ = 0;
};

struct Disconnected : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A blocking client on a real socket.
class SocketClient {
 public:
  explicit SocketClient(uint16_t port);
  SocketClient(const SocketClient&) = delete;
  ~SocketClient();

  /// These throw Disconnected when the server has gone.
  void write(View bytes) const;
  Resp read();
  Resp ask(std::initializer_list<View> words);
  Bytes run(View inline_request);
  /// The value of a field of INFO.
  Bytes info(View field);
  /// All that comes until the server closes the connection, in any protocol.
  Bytes read_to_end() const;

 private:
  int socket_;
  Bytes received_;
  size_t consumed_ = 0;
};

/// The path of a program that was built beside the tests.
Bytes built_program(View name);

}  // namespace millrace::test
