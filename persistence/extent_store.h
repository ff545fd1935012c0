#pragma once

#include <set>

#include "broker/base/clock.h"
#include "persistence/extent_file.h"
#include "persistence/manifest.h"
#include "persistence/options.h"

namespace millrace::persistence {

/// The extents of a data folder, as the engine's thread sees them. It reads pages back, knows how much of each extent
/// is alive, and removes those that no page and no kept snapshot needs.
class ExtentStore final : public PageSource {
 public:
  ExtentStore(Disk& disk, const Clock& clock, const StorageOptions& options, const Manifest& manifest);

  /// Has the pages of the snapshot read as it is loaded.
  void load_all();

  Ref<Extent> extent(uint32_t number) override;
  bool has_room_at(Address address, size_t size) const override {
    return address.offset + size <= extents_.at(address.extent).size;
  }
  void fetch(Address address, std::span<char> image) override { reader_.read(address, image); }
  void read_ahead(Address address, size_t size) override;
  void note_unforeseen(Address address) override;
  bool loads_pages() const override { return loads_pages_; }

  /// For ExtentWriters. No number is used twice while a file has it.
  std::atomic<uint32_t>& numbers() { return next_number_; }
  /// Takes in the extents that a writer has made or added to.
  void note(const ExtentSizes& sizes);
  /// An extent that is still being written is not removed. Zero is none.
  void set_open(uint32_t number) { open_ = number; }
  /// Keeps those of this snapshot and its history, in place of the last one's.
  void keep_for(const Manifest& manifest);

  ExtentSizes sizes() const;
  size_t size() const { return size_; }
  /// By how much the extents are larger than they should be for the data. Compactions bring it to zero.
  size_t excess() const;
  /// The extents that the next snapshot should copy its pages out of.
  std::set<uint32_t> choose_sparse() const;
  /// While the disk is short, a small gain is worth a copy, but the copies must fit in this.
  void set_room_for_copies(std::optional<size_t> bytes) { room_for_copies_ = bytes; }

  /// Starts to remove the extents that are of no more use, now and then.
  void maintain();
  std::optional<Instant> next_maintenance() const;

 private:
  struct Known {
    Ref<Extent> pages;
    size_t size = 0;

    size_t live() const { return pages->live_bytes() + pages->live_pages() * FrameWriter::overhead; }
  };

  void note_pace(size_t stored);
  void sweep();

  Disk& disk_;
  const Clock& clock_;
  const StorageOptions& options_;
  ExtentReader reader_{disk_};
  std::map<uint32_t, Known> extents_;
  size_t size_ = 0;
  std::set<uint32_t> kept_;
  Extents history_;  // Those that only the history needs. No compaction would gain by them.
  size_t history_size_ = 0;
  uint32_t open_ = 0;
  std::optional<size_t> room_for_copies_;
  std::atomic<uint32_t> next_number_ = 1;
  bool loads_pages_ = false;

  // As of the last sweep: the live bytes, and the size of the extents that only a snapshot keeps.
  size_t live_ = 0;
  size_t dead_ = 0;
  size_t stored_at_sweep_ = SIZE_MAX;  // While pages' images total the same, there is nothing new to remove.
  Instant swept_at_;
  // While consumers are taking data fast, no page is copied: it would slow them, and most would soon die anyway.
  bool is_draining_ = false;
  Instant paced_at_;
  size_t stored_at_pace_ = 0;
  std::future<void> removal_;
};

}  // namespace millrace::persistence
