#pragma once

#include <csignal>
#include <filesystem>
#include <span>
#include <vector>

#include "broker/base/bytes.h"
#include "broker/base/clock.h"

namespace millrace::group {

struct Child {
  Bytes name;
  std::vector<Bytes> command;  // It starts with the program's path.
  std::vector<Bytes> environment;
  std::filesystem::path log;  // Its output is added to this.
  pid_t pid = 0;              // Zero while it is not running.
};

/// Processes that never outlive this one, even if it is killed. While it exists, the signals that ask this process to
/// stop are held for `rest`. Only the main thread may use it.
class Children {
 public:
  explicit Children(std::vector<Child> children);
  Children(const Children&) = delete;
  /// Stops them, and the first one last, since the others may need it. Another signal to stop kills them.
  ~Children();

  const Child& operator[](size_t index) const { return children_[index]; }
  size_t size() const { return children_.size(); }
  void start(size_t index);

  struct Ending {
    size_t index;
    Bytes how;
  };
  /// One that has ended since the last call, if any.
  std::optional<Ending> reap();
  /// Returns early if one ends, and returns false if this process is asked to stop.
  bool rest(Duration time);

 private:
  void stop(std::span<Child> some);

  std::vector<Child> children_;
  sigset_t awaited_{};
  bool is_in_a_hurry_ = false;
};

/// Where a shell would find it.
std::optional<std::filesystem::path> find_program(View name);

}  // namespace millrace::group
