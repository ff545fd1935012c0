#pragma once

#include <functional>
#include <map>

#include "broker/base/random.h"
#include "persistence/disk.h"

namespace millrace::test {

/// A data folder in memory that can fail, and that forgets or tears what was not synced.
class MemoryDisk final : public persistence::Disk {
 public:
  std::unique_ptr<persistence::File> open(const Bytes& name, persistence::OpenMode mode) override;
  std::vector<Bytes> list() override;
  void rename(const Bytes& from, const Bytes& to) override;
  void remove(const Bytes& name) override;
  void sync_names() override;
  size_t free_space() override { return capacity - std::min(capacity, total_size()); }
  Bytes path_of(const Bytes& name) const override { return "/data/" + name; }

  /// Loses all that was not synced.
  void lose_power();
  /// Keeps a random part of it instead: any of the sectors written, and the changes of names up to some point.
  void lose_power(Random& random);

  Bytes contents(const Bytes& name) const { return names_.at(name)->current; }
  /// Changes a file behind the broker's back, as if durably.
  void tamper(const Bytes& name, const std::function<void(Bytes&)>& change);
  size_t total_size() const;

  /// A write that passes it keeps the blocks that fit, and throws DiskFull. Lowering it is like another process's
  /// filling the disk.
  size_t capacity = gib;
  /// Called with "write", "allocate", "sync", "truncate", "rename" or "remove" before each change. It may throw.
  std::function<void(View operation, const Bytes& name)> before_change;
  /// Called with "open", "read" or "read ahead". It may throw.
  std::function<void(View operation, const Bytes& name, size_t offset, size_t size)> before_access =
      [](const auto&...) {};
  /// Whether syncs of this file do nothing, as if the broker had left them out. The folder's own name is empty.
  std::function<bool(const Bytes& name)> ignores_sync;

 private:
  class MemoryFile;
  struct Inode {
    Bytes current;
    Bytes synced;
    size_t allocated = 0;

    size_t space() const { return std::max(current.size(), allocated); }
  };
  using Names = std::map<Bytes, std::shared_ptr<Inode>>;

  void announce(View operation, const Bytes& name) const;
  bool begin_sync(const Bytes& name) const;
  void restart_with(Names names);

  Names names_;
  std::vector<Names> name_history_{{}};  // From the last synced state on.
};

}  // namespace millrace::test
