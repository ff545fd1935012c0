#include "broker/store/page_pool.h"

#include <ranges>

namespace millrace {

PagePool& PagePool::of_thread() {
  // Pages that are still garbage when the thread ends must find it.
  static_assert(std::is_trivially_destructible_v<PagePool>);
  thread_local PagePool pool;
  return pool;
}

void PagePool::Queue::take_all_of(Queue& other) {
  if (other.empty()) return;
  other.next->previous = previous;
  previous->next = other.next;
  previous = other.previous;
  previous->next = this;
  other.next = other.previous = &other;
}

void PagePool::forgive_owed() {
  owed_.take_all_of(changed_);
  changed_.take_all_of(owed_);
}

std::vector<Ref<Page>> PagePool::take_changed(Quota quota) {
  const bool is_owed = owes_any();
  Queue& queue = is_owed ? owed_ : changed_;
  std::vector<Ref<Page>> pages;
  size_t bytes = 0;
  for (size_t spared = 0; !queue.empty() && pages.size() < quota.pages && bytes < quota.bytes;) {
    Page& page = queue.front();
    if (!is_owed && spared < quota.pages && page.forget_use()) {
      page.move_before(queue);
      ++spared;
      continue;
    }
    page.unlink();
    if (page.is_garbage()) continue;
    page.retain();
    pages.emplace_back(&page);
    bytes += page.footprint();
  }
  return pages;
}

void PagePool::give_back(const std::vector<Ref<Page>>& pages) {
  for (const Ref<Page>& page : pages | std::views::reverse) page->move_before(*changed_.next);
}

bool PagePool::drop_down_to(size_t target, size_t max_steps) {
  for (; max_steps > 0 && resident_bytes_ > target && !stored_.empty(); --max_steps) {
    Page& page = stored_.front();
    page.forget_use() ? page.move_before(stored_) : page.spill();
  }
  return !stored_.empty();
}

}  // namespace millrace
