#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>

#include "broker/base/clock.h"

namespace millrace::web {

/// Bounds the age of the oldest message in a queue that keeps no times. If it holds more messages than have arrived
/// since some time, one of them is from before then, in whatever order they are taken.
class ArrivalMarks {
 public:
  static constexpr size_t max_marks = 16;

  /// Notes that at least `arrivals` messages had come by `time`.
  void add(Millis time, uint64_t arrivals) {
    if (!marks_.empty() && arrivals <= marks_.back().arrivals) return;
    marks_.push_back({time, arrivals});
    if (marks_.size() <= max_marks) return;
    // The one to go is that whose loss makes the smallest error, as a share of its age.
    const auto error = [&](size_t i) {
      return static_cast<double>(marks_[i + 1].time - marks_[i - 1].time) /
             static_cast<double>(std::max<Millis>(time - marks_[i].time, 1));
    };
    size_t least = 1;
    for (size_t i = 2; i + 1 < marks_.size(); ++i) least = error(i) < error(least) ? i : least;
    marks_.erase(marks_.begin() + least);
  }

  /// Tells it how the queue stands now.
  void trim(uint64_t arrivals, size_t depth) {
    const auto is_needed = [&](const Mark& mark) { return mark.arrivals + depth > arrivals; };
    marks_.erase(marks_.begin(), std::ranges::find_if(marks_, is_needed));
  }

  /// The oldest message came no later. Nothing if the queue is empty.
  std::optional<Millis> oldest_by() const { return marks_.empty() ? std::nullopt : std::optional{marks_.front().time}; }

 private:
  struct Mark {
    Millis time;
    uint64_t arrivals;
  };

  absl::InlinedVector<Mark, 2> marks_;
};

}  // namespace millrace::web
