#pragma once

#include <deque>
#include <stop_token>

#include "broker/keyspace/catalog.h"
#include "persistence/extent_store.h"
#include "persistence/manifest.h"

namespace millrace::persistence {

/// What a snapshot is to be made of. Every page of the contents has an address.
struct SnapshotPlan {
  const Keyspace::Snapshot& contents;
  uint64_t number;
  ExtentSizes extents;
  /// The extents whose pages are to be copied to new ones.
  std::set<uint32_t> sparse;
};

struct MovedPage {
  const Page* page;
  Address to;
};

struct SnapshotFiles {
  uint64_t index_size = 0;
  Extents extents;
  std::deque<MovedPage> moved;
};

/// Thrown when a snapshot is asked to stop.
struct Cancelled : std::runtime_error {
  Cancelled() : std::runtime_error{"cancelled"} {}
};

/// Writes an index of all keys. It runs on any thread, and changes no page.
SnapshotFiles write_snapshot(Disk& disk, const SnapshotPlan& plan, ExtentWriter& copies, const std::stop_token& stop);

void load_snapshot(Disk& disk, const Manifest& manifest, const Catalog& catalog, PageSource& pages, Keyspace& keyspace);

}  // namespace millrace::persistence
