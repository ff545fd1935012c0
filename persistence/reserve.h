#pragma once

#include "broker/engine/journal.h"
#include "persistence/ballast.h"
#include "persistence/options.h"

namespace millrace::persistence {

class Compactor;
class ExtentStore;
class LogWriter;

/// What the folder has and could get.
size_t space_for(Disk& disk);
/// The options, with their sizes scaled down if that space is small.
StorageOptions fitted_to(size_t space, StorageOptions options);

/// Keeps a ballast large enough for the next snapshot and for consumers' effects until then. The disk is short when
/// the ballast cannot grow to that. Then it gives up history, and compacts as often as it takes to keep the log small.
class Reserve {
 public:
  /// The ways into a data folder.
  struct Folder {
    explicit Folder(Disk& disk) : ballast{disk}, for_log{disk, ballast}, for_pages{disk, ballast} {
      for_pages.set_floor(ballast.size());  // Recovery spills only to space that is free.
    }

    Ballast ballast;
    BackedDisk for_log;
    BackedDisk for_pages;  // And for indexes and manifests.
  };

  Reserve(Folder& folder, LogWriter& log, ExtentStore& extents, Compactor& compactor, const Clock& clock,
          const StorageOptions& options);

  /// Whether a producer may add this many bytes. That is one comparison, unless the ballast must first grow.
  bool has_room_for(size_t bytes) { return need_for(bytes) < headroom_ || make_room_for(bytes); }
  bool is_short() const { return is_short_; }
  Depth depth() const { return depth_; }

  void maintain();
  std::optional<Instant> next_maintenance() const;

 private:
  size_t need_for(size_t bytes) const;
  bool make_room_for(size_t bytes);
  void measure();
  size_t step() const { return options_.segment_size / 4; }
  size_t target() const { return wanted_ + wanted_ / 4 + 2 * step(); }
  size_t unpledged() const;
  void ration_spares();
  void resize_ballast(Instant now);
  void judge_growth();
  void set_short(bool is_short);
  void compact_if_due(Instant now);
  void judge_depth();

  Folder& folder_;
  Ballast& ballast_ = folder_.ballast;
  LogWriter& log_;
  ExtentStore& extents_;
  Compactor& compactor_;
  const Clock& clock_;
  const StorageOptions& options_;

  size_t wanted_ = 0;
  size_t headroom_ = 0;  // What the ballast has beyond that. It is zero while the disk is short.
  bool is_short_ = false;
  size_t growing_to_ = SIZE_MAX;
  Instant grow_at_;
  std::optional<Instant> shrink_at_;

  // Of the shortage under way.
  Depth depth_ = Depth::first;
  std::optional<size_t> first_live_size_;
  std::optional<Instant> compacting_since_;
  Instant compact_at_;
  bool has_failed_ = false;
  uint64_t compacted_position_ = 0;
  // At the start of the last compaction.
  size_t extents_before_ = 0;
  uint64_t log_bytes_before_ = 0;

  std::future<void> resizing_;
};

}  // namespace millrace::persistence
