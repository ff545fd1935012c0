#include "persistence/format.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace millrace::persistence {
namespace {

Bytes way_out(const Disk& disk) {
  return fmt::format(
      ". Serving now would lose acknowledged data. Run `millrace check {}` to see all the damage; then add --repair to "
      "keep what is sound, or use `millrace restore` on a backup",
      disk.path_of(""));
}

}  // namespace

Bytes describe_damage(const Disk& disk, const Bytes& name, size_t offset, View fault) {
  return fmt::format("{} is damaged at offset {}: {}", disk.path_of(name), offset, fault);
}

void report_damage(const Disk& disk, const Bytes& name, size_t offset, View fault) {
  throw DamagedFolder{describe_damage(disk, name, offset, fault), way_out(disk)};
}

void report_missing(const Disk& disk, const Bytes& name) {
  throw DamagedFolder{disk.path_of(name) + " is missing", way_out(disk)};
}

FolderListing::FolderListing(Disk& disk) : names_{disk.list()} { std::ranges::sort(names_); }

bool FolderListing::has(const Bytes& name) const { return std::ranges::binary_search(names_, name); }

Bytes FileKind::name(uint64_t number) const { return fmt::format("{}{:010}", prefix, number); }

std::vector<uint64_t> FileKind::list(Disk& disk) const {
  std::vector<uint64_t> numbers;
  for (const Bytes& found : disk.list()) {
    if (!found.starts_with(prefix)) continue;
    uint64_t number = 0;
    std::from_chars(found.data() + prefix.size(), found.data() + found.size(), number);
    if (found == name(number)) numbers.push_back(number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

void FileHeader::check(const Disk& disk, const Bytes& name, View start, const FileKind& kind) {
  if (start.size() < sizeof(FileHeader)) report_damage(disk, name, 0, "it is cut short");
  const auto header = read_as<FileHeader>(start.data());
  if (header.magic != FileHeader{}.magic || header.tag != kind.tag) report_damage(disk, name, 0, "its header is wrong");
  if (header.version != format_version) {
    throw OtherFormat{fmt::format("{} has format {}, and this Millrace reads format {}", disk.path_of(name),
                                  header.version, format_version),
                      "; run the version that wrote it, or a later one. If none did, run `millrace check`"};
  }
}

}  // namespace millrace::persistence
