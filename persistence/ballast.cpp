#include "persistence/ballast.h"

#include <algorithm>

#include "broker/base/buffer.h"

namespace millrace::persistence {
namespace {

constexpr size_t largest_growth = 16 * mib;
// A filesystem needs a few blocks of its own to record a write.
constexpr size_t blocks_besides = 4 * block_size;

}  // namespace

Ballast::Ballast(Disk& disk) : disk_{disk} {
  if (const auto names = disk.list(); std::ranges::find(names, file_name) == names.end()) return;
  file_ = disk.open(file_name, OpenMode::write);
  size_ = file_->size() / block_size * block_size;
}

void Ballast::fill_holes() {
  const std::scoped_lock lock{mutex_};
  try {
    if (size_ > 0) file_->allocate(0, size_);
  } catch (const DiskFull&) {
    resize(0);
  }
}

void Ballast::resize(size_t size) {
  file_->truncate(size);
  size_ = size;
}

bool Ballast::try_to_grow(size_t bytes) {
  const std::scoped_lock lock{mutex_};
  try {
    if (!file_) file_ = disk_.open(file_name, OpenMode::write);
    file_->allocate(size_, bytes);
  } catch (const DiskFull&) {
    if (file_) resize(size_);
    return false;
  }
  resize(size_ + bytes);
  return true;
}

void Ballast::grow_to(size_t target) {
  // A writer may be shrinking it meanwhile, and this must not chase that for ever.
  size_t left = round_up(target - std::min<size_t>(target, size_), block_size);
  for (size_t step = largest_growth; left > 0 && step >= block_size;) {
    step = std::min(step, left);
    if (try_to_grow(step)) {
      left -= step;
    } else {
      step = step / 4 / block_size * block_size;
    }
  }
}

void Ballast::shrink_to(size_t target) {
  const std::scoped_lock lock{mutex_};
  if (target < size_) resize(round_up(target, block_size));
}

void Ballast::give_way(size_t bytes, size_t floor, absl::FunctionRef<void()> attempt) {
  const std::scoped_lock lock{mutex_};
  floor = round_up(floor, block_size);
  for (size_t step = round_up(bytes, block_size) + blocks_besides;; step *= 2) {
    if (size_ > floor) resize(size_ - std::min(step, size_ - floor));
    try {
      return attempt();
    } catch (const DiskFull&) {
      if (size_ <= floor) throw;
    }
  }
}

class BackedDisk::BackedFile final : public File {
 public:
  BackedFile(BackedDisk& disk, std::unique_ptr<File> file) : disk_{disk}, file_{std::move(file)} {}

  size_t size() override { return file_->size(); }
  size_t read(size_t offset, std::span<char> bytes) override { return file_->read(offset, bytes); }
  void read_ahead(size_t offset, size_t size) override { file_->read_ahead(offset, size); }
  void write(size_t offset, View bytes) override {
    disk_.with_room(bytes.size(), [&] { file_->write(offset, bytes); });
  }
  void write_synced(size_t offset, View bytes) override {
    disk_.with_room(bytes.size(), [&] { file_->write_synced(offset, bytes); });
  }
  void truncate(size_t size) override {
    disk_.with_room(0, [&] { file_->truncate(size); });
  }
  void sync() override { file_->sync(); }

  // All or nothing, and the ballast is not put at risk for what cannot fit.
  void allocate(size_t offset, size_t size) override {
    const auto attempt = [&] {
      try {
        file_->allocate(offset, size);
      } catch (const DiskFull&) {
        file_->truncate(file_->size());
        throw;
      }
    };
    try {
      attempt();
    } catch (const DiskFull&) {
      if (size + disk_.floor_ > disk_.ballast_.size() + disk_.free_space()) throw;
      disk_.ballast_.give_way(size, disk_.floor_, attempt);
    }
  }

 private:
  BackedDisk& disk_;
  std::unique_ptr<File> file_;
};

void BackedDisk::with_room(size_t bytes, absl::FunctionRef<void()> attempt) {
  try {
    attempt();
  } catch (const OutOfDescriptors&) {
    throw;
  } catch (const DiskFull&) {
    ballast_.give_way(bytes, floor_, attempt);
  }
}

std::unique_ptr<File> BackedDisk::open(const Bytes& name, OpenMode mode) {
  std::unique_ptr<File> file;
  with_room(0, [&] { file = disk_.open(name, mode); });
  if (mode == OpenMode::read) return file;
  return std::make_unique<BackedFile>(*this, std::move(file));
}

void BackedDisk::rename(const Bytes& from, const Bytes& to) {
  with_room(0, [&] { disk_.rename(from, to); });
}

}  // namespace millrace::persistence
