#pragma once

#include "cluster/etcd/client.h"

namespace millrace::cluster::etcd {

/// A point in etcd's history. A new life starts whenever its data is found to have been wiped or restored.
struct Version {
  uint64_t life = 0;
  int64_t revision = 0;

  auto operator<=>(const Version&) const = default;
};

struct Reflection {
  Version version;
  std::shared_ptr<const Entries> entries;  // Null until the first read.
};

/// A copy of the keys, which reads and a watch on different threads bring forward in whatever order they come.
class Mirror {
 public:
  /// It is called with no lock held, whenever the version has risen.
  explicit Mirror(std::function<void()> on_change) : on_change_{std::move(on_change)} {}

  Reflection look() const;

  /// Takes the answer to a read that began when the mirror was at `before`. Returns the answer's version.
  Version take(Snapshot snapshot, Version before);
  /// The same for a listing, which has no values. Returns false if it shows that the mirror lacks something.
  bool confirm(const Snapshot& listing, Version before);
  /// The watch must have started from a version that the mirror had reached in this `life`.
  void apply(const std::vector<Event>& events, uint64_t life);

 private:
  bool is_of_new_life(const Snapshot& snapshot, Version before) const;
  void publish(std::unique_lock<std::mutex>& lock, Reflection next);

  std::function<void()> on_change_;
  mutable std::mutex mutex_;
  Reflection now_;
  Bytes cluster_id_;
};

}  // namespace millrace::cluster::etcd
