#include "broker/store/read_ahead.h"

#include <algorithm>

namespace millrace {
namespace {

constexpr uint8_t first_log_reach = 15;  // 32 KiB
constexpr uint8_t last_log_reach = 23;   // 8 MiB
constexpr size_t most_runs = 16;
// Reading through a gap this small costs less than another request. It also covers what frames an image.
constexpr size_t bridged_gap = 16 * kib;

}  // namespace

ReadAhead::ReadAhead(Page& start) : log_reach_{std::max(std::exchange(start.foresight_, foreseen), first_log_reach)} {}

bool ReadAhead::add(Page& page) {
  if (page.is_spilled()) {
    spilled_.push_back(&page);
    if (page.foresight_ == 0) include(page);
  }
  covered_ += page.image_size();
  return covered_ >> log_reach_ == 0 && runs_.size() < most_runs;
}

void ReadAhead::include(Page& page) {
  page.foresight_ = foreseen;
  const Run next{page.extent_.get(), page.offset_, page.offset_ + page.image_size()};
  Run* last = runs_.empty() ? nullptr : &runs_.back();
  if (last && last->extent == next.extent && next.begin <= last->end + bridged_gap &&
      last->begin <= next.end + bridged_gap) {
    *last = {next.extent, std::min(last->begin, next.begin), std::max(last->end, next.end)};
  } else {
    runs_.push_back(next);
  }
}

void ReadAhead::request() {
  if (spilled_.empty()) return;
  spilled_[spilled_.size() / 4]->foresight_ = std::min<uint8_t>(log_reach_ + 1, last_log_reach);
  for (const auto& [extent, begin, end] : runs_) {
    extent->source().read_ahead({extent->number(), static_cast<uint32_t>(begin)}, end - begin);
  }
}

}  // namespace millrace
