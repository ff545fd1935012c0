#pragma once

#include <spdlog/spdlog.h>

#include "broker/base/clock.h"

namespace millrace::persistence {

/// Logs when a shortage begins and ends. One that comes back within a second is the same one.
class ShortageLog {
 public:
  ShortageLog(const Clock& clock, const char* beginning, const char* end)
      : clock_{clock}, beginning_{beginning}, end_{end} {}

  void note(bool is_short) {
    if (is_short) {
      if (!std::exchange(has_begun_, true)) spdlog::warn(beginning_);
      ends_at_.reset();
    } else if (has_begun_ && !ends_at_) {
      ends_at_ = clock_.monotonic() + std::chrono::seconds{1};
    } else if (has_begun_ && clock_.monotonic() >= *ends_at_) {
      spdlog::warn(end_);
      has_begun_ = false;
      ends_at_.reset();
    }
  }
  /// When `note` should next be called.
  std::optional<Instant> next_maintenance() const { return ends_at_; }

 private:
  const Clock& clock_;
  const char* beginning_;
  const char* end_;
  bool has_begun_ = false;
  std::optional<Instant> ends_at_;
};

}  // namespace millrace::persistence
