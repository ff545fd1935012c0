#pragma once

#include "broker/keyspace/keyspace.h"
#include "persistence/spiller.h"

namespace millrace::persistence {

/// A keyspace outside any broker, into which a tool recovers an era. Its pages spill past `page_memory`.
class OfflineKeyspace {
 private:
  struct GarbageCollection {
    ~GarbageCollection() { Node::collect_garbage(SIZE_MAX); }
  } at_end_;

 public:
  OfflineKeyspace(Disk& folder, const Clock& clock, const Era& era, size_t page_memory)
      : options{.max_memory = page_memory,
                .memory_in_use = [] { return PagePool::of_thread().resident_bytes(); },
                .background = std::launch::deferred},
        extents{folder, clock, options, Manifest{era}},
        spiller{folder, extents, clock, options},
        time{clock} {}

  /// Keeps memory within its limit. Call it after each batch that is replayed.
  void tend() {
    Node::collect_garbage(SIZE_MAX);
    spiller.maintain();
  }

  const StorageOptions options;
  ExtentStore extents;
  Spiller spiller;
  FrozenTime time;
  Keyspace keyspace{time};
};

}  // namespace millrace::persistence
