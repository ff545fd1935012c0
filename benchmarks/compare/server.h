#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "benchmarks/compare/network.h"

namespace millrace::bench {

/// One field of INFO, if the server has it.
std::optional<std::string> info_field(Connection& connection, std::string_view section, std::string_view name);

/// The processor time of a process's threads and of the children that it has reaped.
Seconds cpu_time(pid_t pid);

/// A server in a new data folder, on a free loopback port. Both process and folder go when this does.
class ServerProcess {
 public:
  using CommandFor = std::function<std::vector<std::string>(Port, const std::filesystem::path& data)>;

  /// Runs `command` with --port and --dir added. The folder is made inside `parent`.
  ServerProcess(std::vector<std::string> command, const std::filesystem::path& parent);
  /// For a program that has other flags.
  ServerProcess(const CommandFor& command_for, const std::filesystem::path& parent);
  ServerProcess(const ServerProcess&) = delete;
  ServerProcess& operator=(const ServerProcess&) = delete;
  ~ServerProcess();

  void wait_until_listening() const;
  /// Whether it succeeded. Nothing while it runs.
  std::optional<bool> outcome() const;
  /// As kill -9 would, and then on the same port and folder.
  void kill_and_restart();
  /// The size of the files in its data folder.
  double disk_used() const;

  Port port() const { return port_; }
  pid_t pid() const { return pid_; }

  /// The last lines that the server printed.
  std::string output_tail() const;

 private:
  void start();
  void stop() const;

  std::vector<std::string> command_;
  Port port_;
  std::filesystem::path folder_;
  pid_t pid_ = 0;
};

}  // namespace millrace::bench
