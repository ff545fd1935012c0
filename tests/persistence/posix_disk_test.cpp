#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>

#include "persistence/disk.h"

namespace millrace::test {
namespace {

TEST(RealDisk, RemovingAFileSparesItsOtherLinksAndReaders) {
  using persistence::OpenMode;
  constexpr size_t size = 3 * mib;
  const auto folder = std::filesystem::temp_directory_path() / ("millrace-disk-" + std::to_string(getpid()));
  const auto disk = persistence::open_folder(folder);
  const std::array<Bytes, 3> names{"alone", "linked", "open"};
  for (const Bytes& name : names) disk->open(name, OpenMode::write)->truncate(size);
  std::filesystem::create_hard_link(folder / "linked", folder / "backup");
  const auto reader = disk->open("open", OpenMode::read);

  for (const Bytes& name : names) disk->remove(name);
  EXPECT_EQ(disk->list(), std::vector<Bytes>{"backup"});
  EXPECT_EQ(std::filesystem::file_size(folder / "backup"), size);
  EXPECT_EQ(reader->size(), size);
  EXPECT_THROW(disk->remove("alone"), persistence::DiskError);
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace millrace::test
