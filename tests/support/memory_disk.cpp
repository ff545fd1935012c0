#include "tests/support/memory_disk.h"

#include <gtest/gtest.h>

namespace millrace::test {
namespace {

using persistence::block_size;
using persistence::OpenMode;

constexpr size_t sector_size = 512;

void write_into(Bytes& file, size_t offset, View bytes) {
  if (file.size() < offset + bytes.size()) file.resize(offset + bytes.size());
  put(file.data() + offset, bytes);
}

}  // namespace

class MemoryDisk::MemoryFile final : public persistence::File {
 public:
  MemoryFile(MemoryDisk& disk, std::shared_ptr<Inode> inode, OpenMode mode)
      : disk_{disk}, inode_{std::move(inode)}, mode_{mode} {}

  size_t size() override { return inode_->current.size(); }

  size_t read(size_t offset, std::span<char> bytes) override {
    disk_.before_access("read", name(), offset, bytes.size());
    return offset < size() ? inode_->current.copy(bytes.data(), bytes.size(), offset) : 0;
  }
  void read_ahead(size_t offset, size_t size) override { disk_.before_access("read ahead", name(), offset, size); }

  void write(size_t offset, View bytes) override {
    EXPECT_NE(mode_, OpenMode::read);
    if (mode_ == OpenMode::write_direct) {
      EXPECT_EQ((offset | bytes.size() | reinterpret_cast<uintptr_t>(bytes.data())) % block_size, 0);
    }
    disk_.announce("write", name());
    const size_t end = reach(offset + bytes.size());
    if (end > offset) write_into(inode_->current, offset, bytes.substr(0, end - offset));
    if (end < offset + bytes.size()) refuse_as_full();
  }

  void allocate(size_t offset, size_t size) override {
    disk_.announce("allocate", name());
    const size_t end = reach(offset + size);
    inode_->allocated = std::max(inode_->allocated, end);
    if (end < offset + size) refuse_as_full();
  }

  void write_synced(size_t offset, View bytes) override {
    write(offset, bytes);
    if (disk_.begin_sync(name())) write_into(inode_->synced, offset, bytes);
  }

  void truncate(size_t size) override {
    disk_.announce("truncate", name());
    inode_->current.resize(size);
    inode_->allocated = 0;
  }

  void sync() override {
    if (disk_.begin_sync(name())) inode_->synced = inode_->current;
  }

 private:
  // How far towards `end` the file has room.
  size_t reach(size_t end) const {
    if (end <= inode_->space()) return end;
    const size_t most = inode_->space() + disk_.free_space();
    return end <= most ? end : most / block_size * block_size;
  }
  [[noreturn]] void refuse_as_full() const {
    throw persistence::DiskFull{"cannot write " + disk_.path_of(name()) + ": No space left on device"};
  }

  Bytes name() const {
    for (const auto& [name, inode] : disk_.names_) {
      if (inode == inode_) return name;
    }
    return {};
  }

  MemoryDisk& disk_;
  std::shared_ptr<Inode> inode_;
  OpenMode mode_;
};

void MemoryDisk::announce(View operation, const Bytes& name) const {
  if (before_change) before_change(operation, name);
}

bool MemoryDisk::begin_sync(const Bytes& name) const {
  announce("sync", name);
  return !ignores_sync || !ignores_sync(name);
}

std::unique_ptr<persistence::File> MemoryDisk::open(const Bytes& name, OpenMode mode) {
  before_access("open", name, 0, 0);
  if (!names_.contains(name)) {
    if (mode == OpenMode::read) throw persistence::DiskError{"cannot open " + path_of(name)};
    announce("write", name);
    names_[name] = std::make_shared<Inode>();
    name_history_.push_back(names_);
  }
  return std::make_unique<MemoryFile>(*this, names_[name], mode);
}

std::vector<Bytes> MemoryDisk::list() {
  std::vector<Bytes> names;
  names.reserve(names_.size());
  for (const auto& [name, inode] : names_) names.push_back(name);
  return names;
}

void MemoryDisk::rename(const Bytes& from, const Bytes& to) {
  announce("rename", from);
  names_[to] = names_.at(from);
  names_.erase(from);
  name_history_.push_back(names_);
}

void MemoryDisk::remove(const Bytes& name) {
  announce("remove", name);
  if (names_.erase(name) == 0) throw persistence::DiskError{"cannot remove " + path_of(name)};
  name_history_.push_back(names_);
}

void MemoryDisk::sync_names() {
  if (begin_sync("")) name_history_ = {names_};
}

void MemoryDisk::lose_power() { restart_with(name_history_.front()); }

void MemoryDisk::lose_power(Random& random) {
  const Names& names = name_history_[random.below(name_history_.size())];
  for (const auto& [name, inode] : names) {
    if (inode->synced == inode->current) continue;
    if (random.below(2) == 0) inode->synced.resize(inode->current.size());
    const uint64_t percent_kept = random.below(3) == 0 ? 100 : random.below(100);
    for (size_t at = 0; at < std::min(inode->synced.size(), inode->current.size()); at += sector_size) {
      if (random.below(100) < percent_kept) write_into(inode->synced, at, View{inode->current}.substr(at, sector_size));
    }
  }
  restart_with(names);
}

void MemoryDisk::restart_with(Names names) {
  names_ = std::move(names);
  name_history_ = {names_};
  for (const auto& [name, inode] : names_) inode->current = inode->synced;
}

void MemoryDisk::tamper(const Bytes& name, const std::function<void(Bytes&)>& change) {
  Inode& inode = *names_.at(name);
  change(inode.current);
  inode.synced = inode.current;
}

size_t MemoryDisk::total_size() const {
  size_t total = 0;
  for (const auto& [name, inode] : names_) total += inode->space();
  return total;
}

}  // namespace millrace::test
