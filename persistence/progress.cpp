#include "persistence/progress.h"

#include <spdlog/spdlog.h>

namespace millrace::persistence {

void Progress::advance(size_t bytes) {
  done_ = std::min(total_, done_ + bytes);
  if (Timer::now() - shown_at_ < std::chrono::seconds{1}) return;
  shown_at_ = Timer::now();
  spdlog::info("{}: {}% of {} MiB", activity_, done_ * 100 / std::max<size_t>(total_, 1), round_up(total_, mib) / mib);
}

}  // namespace millrace::persistence
