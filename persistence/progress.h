#pragma once

#include <chrono>

#include "broker/base/bytes.h"

namespace millrace::persistence {

/// Logs how far a long piece of work has got, every second or so. Short work stays silent.
class Progress {
 public:
  Progress(View activity, size_t total_bytes) : activity_{activity}, total_{total_bytes} {}

  void advance(size_t bytes);

 private:
  // Nothing depends on it, so it need not come through the seam.
  using Timer = std::chrono::steady_clock;

  Bytes activity_;
  size_t total_;
  size_t done_ = 0;
  Timer::time_point shown_at_ = Timer::now();
};

}  // namespace millrace::persistence
