#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <mutex>

#include "persistence/disk.h"

namespace millrace::persistence {

/// A file with nothing in it, whose blocks no other process can take. Any thread may use it.
class Ballast {
 public:
  static constexpr const char* file_name = "reserve";

  /// Takes over what the last run left.
  explicit Ballast(Disk& disk);

  size_t size() const { return size_; }
  /// A copy of the folder may have left the file its size and none of its blocks.
  void fill_holes();
  /// Grows as far as the disk lets it.
  void grow_to(size_t target);
  void shrink_to(size_t target);
  /// Gives up blocks, about `bytes` at a time, until `attempt` no longer throws DiskFull or only `floor` is left.
  void give_way(size_t bytes, size_t floor, absl::FunctionRef<void()> attempt);

 private:
  bool try_to_grow(size_t bytes);
  void resize(size_t size);

  Disk& disk_;
  std::mutex mutex_;  // Held from giving blocks up until they are used, so that growing does not take them back.
  std::unique_ptr<File> file_;
  std::atomic<size_t> size_ = 0;
};

/// The data folder, for writers that may take space from the ballast when the disk is full.
class BackedDisk final : public Disk {
 public:
  BackedDisk(Disk& disk, Ballast& ballast) : disk_{disk}, ballast_{ballast} {}

  /// How much of the ballast these writers must leave.
  void set_floor(size_t bytes) { floor_.store(bytes, std::memory_order_relaxed); }

  std::unique_ptr<File> open(const Bytes& name, OpenMode mode) override;
  std::vector<Bytes> list() override { return disk_.list(); }
  void rename(const Bytes& from, const Bytes& to) override;
  void remove(const Bytes& name) override { disk_.remove(name); }
  void sync_names() override { disk_.sync_names(); }
  size_t free_space() override { return disk_.free_space(); }
  Bytes path_of(const Bytes& name) const override { return disk_.path_of(name); }

 private:
  class BackedFile;

  void with_room(size_t bytes, absl::FunctionRef<void()> attempt);

  Disk& disk_;
  Ballast& ballast_;
  std::atomic<size_t> floor_ = 0;
};

}  // namespace millrace::persistence
