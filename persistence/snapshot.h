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
  /// Its number and its place in the log.
  Checkpoint checkpoint;
  ExtentSizes extents;
  /// The extents whose pages are to be copied to new ones.
  std::set<uint32_t> sparse;
};

struct MovedPage {
  const Page* page;
  Address to;
};

struct SnapshotFiles {
  Checkpoint checkpoint;
  std::deque<MovedPage> moved;
};

/// Thrown when a snapshot is asked to stop.
struct Cancelled : std::runtime_error {
  Cancelled() : std::runtime_error{"cancelled"} {}
};

/// Writes an index of all keys. It runs on any thread, and changes no page.
SnapshotFiles write_snapshot(Disk& disk, const SnapshotPlan& plan, ExtentWriter& copies, const std::stop_token& stop);

/// A key of an index, with its value.
struct IndexEntry {
  int db;
  View key;
  Millis expiry;
  Ref<Value> value;

  static IndexEntry take(Reader& reader, const Catalog& catalog);
  void install_in(Keyspace& keyspace);
};

void load_snapshot(
    Disk& disk, const Checkpoint& checkpoint, const Catalog& catalog, PageSource& pages, Keyspace& keyspace,
    const std::function<void()>& on_progress = [] {});

}  // namespace millrace::persistence
