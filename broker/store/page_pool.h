#pragma once

#include <vector>

#include "broker/store/page.h"

namespace millrace {

/// The pages of one thread whose bytes are in memory, oldest first. It says which to write to disk and drops those that
/// are there, and so decides what is spilled. A page that was used since its last turn gets another.
///
/// Pages do not know their keyspace, so a thread has room for one broker at a time.
class PagePool {
 public:
  /// Makes room in memory, by writing and dropping pages.
  class Relief {
   public:
    virtual ~Relief() = default;
    virtual void relieve() = 0;
  };

  /// How many pages to take at a time, and how many of their bytes.
  struct Quota {
    size_t pages;
    size_t bytes;
  };

  static PagePool& of_thread();

  /// The memory of all pages, and of those among them that have no image on disk.
  size_t resident_bytes() const { return resident_bytes_; }
  size_t changed_bytes() const { return changed_bytes_; }
  /// The size of the images that pages have on disk, and of those among them whose pages are not in memory.
  size_t stored_bytes() const { return stored_bytes_; }
  size_t spilled_bytes() const { return spilled_bytes_; }
  uint64_t fetches() const { return fetches_; }

  /// Marks all changed pages as owed to a snapshot. Those are taken first, used or not.
  void owe_changed() { owed_.take_all_of(changed_); }
  void forgive_owed();
  bool owes_any() const { return !owed_.empty(); }

  /// Takes changed pages to be written. They cannot change while they are shared. Each must then get an address, or
  /// be given back.
  std::vector<Ref<Page>> take_changed(Quota quota);
  void give_back(const std::vector<Ref<Page>>& pages);

  /// Drops the bytes of pages that are on disk, until `target` is reached or it has looked at `max_steps` of them.
  /// Returns whether any such pages are left.
  bool drop_down_to(size_t target, size_t max_steps);

  /// Past `limit`, `relieve_if_full` calls `relief`.
  void set_limit(size_t limit, Relief* relief) {
    limit_ = limit;
    relief_ = relief;
  }
  /// A view of a page's records ends when the page is spilled. So this is called only where nobody holds one: between
  /// commands, those of a script too, between replayed effects, and in a few walks through a large value.
  void relieve_if_full() {
    if (is_full()) [[unlikely]]
      relief_->relieve();
  }
  bool is_full() const { return resident_bytes_ > limit_; }

 private:
  friend class Page;

  /// A ring of links, which starts and ends here.
  struct Queue : PageLink {
    bool empty() const { return !is_linked(); }
    Page& front() const { return static_cast<Page&>(*next); }
    void take_all_of(Queue& other);
  };

  Queue changed_;
  Queue owed_;
  Queue stored_;
  size_t resident_bytes_ = 0;
  size_t changed_bytes_ = 0;
  size_t stored_bytes_ = 0;
  size_t spilled_bytes_ = 0;
  uint64_t fetches_ = 0;
  size_t limit_ = SIZE_MAX;
  Relief* relief_ = nullptr;
};

}  // namespace millrace
