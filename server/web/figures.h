#pragma once

#include <vector>

#include "broker/base/bytes.h"
#include "broker/base/histogram.h"

namespace millrace::server {
class Broker;
}

namespace millrace::web {

/// A number about the whole broker. One whose name ends in `_total` only grows.
struct Figure {
  View name;
  View help;
  double value;
};

/// What the overview and the metrics say of the broker itself.
struct Figures {
  std::vector<Figure> numbers;
  Histogram commit_times;

  static Figures read(server::Broker& broker);
};

/// The ends of the buckets in which times are given out: from 1 µs to 17 s, each twice the last.
std::vector<Duration> bucket_ends();

inline double in_seconds(Duration duration) { return std::chrono::duration<double>{duration}.count(); }

}  // namespace millrace::web
