#pragma once

#include "broker/store/page_pool.h"
#include "persistence/extent_store.h"

namespace millrace::persistence {

/// Writes changed pages to extents, a chunk at a time and in the background, and drops the bytes of cold pages to keep
/// the process within its memory. A snapshot has its pages written here too.
///
/// Pages get their addresses only once they are synced, so a write that fails loses nothing: they stay in memory.
class Spiller final : private PagePool::Relief {
 public:
  /// It follows changes to `options`.
  Spiller(Disk& disk, ExtentStore& extents, const Clock& clock, const StorageOptions& options);
  Spiller(const Spiller&) = delete;
  ~Spiller() override;

  /// Call it where no view of a page is held. It waits for the disk only if memory has run well past its budget.
  void maintain();
  std::optional<Instant> next_maintenance() const;

  bool has_room_for(size_t bytes) const { return pool_.resident_bytes() + bytes <= page_budget(); }
  /// Whether the limit is reached by what cannot be spilled, or by pages that cannot be written.
  bool is_exhausted() const;

  /// Starts to write every page that is changed now.
  void start_writing_all();
  /// How many bytes of them are written.
  size_t progress() const { return progress_; }
  /// At leisure, that uses the disk only half of the time, so that commits seldom wait behind it. It hurries anyway
  /// while memory is short or the engine waits for it.
  void set_leisure(bool has_leisure) { has_leisure_ = has_leisure; }
  /// These throw DiskError if that has failed.
  bool has_written_all();
  void finish_writing_all();

 private:
  using Image = std::array<View, 2>;

  void relieve() override;
  size_t memory_besides_pages() const;
  size_t page_budget() const;
  bool may_try_writing() const { return !retry_at_ || *retry_at_ <= clock_.monotonic(); }
  void start_chunk();
  std::vector<Address> write(const std::vector<Image>& images, bool closes);
  void finish_chunk();

  ExtentStore& extents_;
  const Clock& clock_;
  const StorageOptions& options_;
  PagePool& pool_ = PagePool::of_thread();
  ExtentWriter writer_;

  bool writing_all_ = false;
  size_t progress_ = 0;
  bool is_last_of_all_ = false;  // The chunk under way is.
  std::exception_ptr all_failure_;
  std::optional<Instant> retry_at_;  // Set while writes are failing.
  bool is_dropping_ = false;
  bool has_leisure_ = false;
  std::atomic<bool> rests_ = false;

  std::vector<Ref<Page>> chunk_;
  std::future<std::vector<Address>> task_;
};

}  // namespace millrace::persistence
