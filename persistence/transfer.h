#pragma once

#include "broker/base/buffer.h"
#include "persistence/manifest.h"

// A snapshot goes from one folder to another as the bytes of its files, one file after another. No page is decoded or
// held in memory, so a spilled backlog costs what any other does.
namespace millrace::persistence {

/// A place in the bytes of a snapshot.
class SnapshotPlace {
 public:
  explicit SnapshotPlace(const Checkpoint& checkpoint);

  bool is_end() const { return next_ == files_.size(); }
  const Bytes& name() const { return files_[next_].first; }
  size_t offset() const { return offset_; }
  size_t left_in_file() const { return files_[next_].second - offset_; }
  /// No further than to the end of the file.
  void advance(size_t size);

 private:
  std::vector<std::pair<Bytes, size_t>> files_;  // With their sizes.
  size_t next_ = 0;
  size_t offset_ = 0;
};

class OutgoingSnapshot {
 public:
  OutgoingSnapshot(Disk& disk, const Checkpoint& checkpoint) : disk_{disk}, place_{checkpoint} {}

  /// Valid until the next call, and empty at the end. Throws DamagedFolder or DiskError.
  View next_piece();

 private:
  Disk& disk_;
  SnapshotPlace place_;
  std::unique_ptr<File> file_;
  Buffer piece_;
};

/// It lies beside the folder's own data, under other names, until it is whole.
class IncomingSnapshot {
 public:
  IncomingSnapshot(Disk& disk, Checkpoint checkpoint);
  IncomingSnapshot(const IncomingSnapshot&) = delete;
  ~IncomingSnapshot();

  /// Throws CorruptData if it is not a piece that `next_piece` could have given.
  void add(View piece);
  bool is_whole() const { return place_.is_end(); }
  /// Makes it the data of the folder, which must have none. The manifest comes last.
  void install(uint64_t seed);

  /// Removes what a crash has left of one.
  static void remove_remains(Disk& disk);

 private:
  Disk& disk_;
  Checkpoint checkpoint_;
  SnapshotPlace place_{checkpoint_};
  std::unique_ptr<File> file_;
};

/// Removes the manifest, snapshots and log of a folder that is not in use.
void remove_data(Disk& disk);

}  // namespace millrace::persistence
