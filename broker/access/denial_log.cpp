#include "broker/access/denial_log.h"

#include <algorithm>

namespace millrace::access {

void DenialLog::add(Entry entry) {
  constexpr size_t entries_searched = 10;
  constexpr Millis max_gap = 60'000;
  ++totals[static_cast<size_t>(entry.reason)];
  const auto end = entries_.begin() + static_cast<ptrdiff_t>(std::min(entries_.size(), entries_searched));
  const auto earlier = std::find_if(entries_.begin(), end, [&](const Entry& other) {
    return other.reason == entry.reason && other.context == entry.context && other.object == entry.object &&
           other.user == entry.user && entry.updated_at - other.updated_at <= max_gap;
  });
  if (earlier == end) {
    entry.id = next_id_++;
  } else {
    entry.id = earlier->id;
    entry.created_at = earlier->created_at;
    entry.count += earlier->count;
    entries_.erase(earlier);
  }
  entries_.push_front(std::move(entry));
  set_max_size(max_size_);
}

void DenialLog::set_max_size(size_t size) {
  max_size_ = size;
  while (entries_.size() > size) entries_.pop_back();
}

}  // namespace millrace::access
