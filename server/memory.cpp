#include "server/memory.h"

#include <absl/strings/str_split.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace millrace::server {
namespace {

// A group is bound by those above it too. One without a limit says "max", or has no such file.
size_t least_limit_along(std::filesystem::path folder, const std::filesystem::path& group, const char* file_name) {
  size_t least = SIZE_MAX;
  const auto look = [&] {
    if (size_t limit = 0; std::ifstream{folder / file_name} >> limit) least = std::min(least, limit);
  };
  look();
  for (const auto& part : group.relative_path()) {
    folder /= part;
    look();
  }
  return least;
}

}  // namespace

size_t memory_size() {
  size_t size = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::ifstream groups{"/proc/self/cgroup"};
  for (std::string line; std::getline(groups, line);) {
    // A hierarchy's number, its controllers (none in version 2), and the group's path.
    const std::vector<std::string> parts = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (parts.at(1).empty()) size = std::min(size, least_limit_along("/sys/fs/cgroup", parts.at(2), "memory.max"));
    if (parts.at(1) == "memory") {
      size = std::min(size, least_limit_along("/sys/fs/cgroup/memory", parts.at(2), "memory.limit_in_bytes"));
    }
  }
  return size;
}

}  // namespace millrace::server
