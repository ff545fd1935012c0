#pragma once

#include <vector>

#include "broker/store/page.h"

namespace millrace {

/// Asks the disk for the spilled pages that a reader will come to next. The page a quarter of the way along is left to
/// start the next round, which reaches twice as far. So a stray read costs little, and a steady one never waits.
class ReadAhead {
 public:
  /// Whether a round should start at this spilled page, if it was come to in order.
  static bool starts_at(const Page& page) { return page.foresight_ != foreseen; }

  explicit ReadAhead(Page& start);

  /// Takes the following pages one by one, and returns whether it wants another.
  bool add(Page& page);
  void request();

 private:
  // A page's foresight is zero, or this, or the logarithm of the reach of the round that it is to start.
  static constexpr uint8_t foreseen = 1;

  struct Run {
    Extent* extent;
    size_t begin;
    size_t end;
  };

  void include(Page& page);

  uint8_t log_reach_;
  size_t covered_ = 0;
  std::vector<Page*> spilled_;
  std::vector<Run> runs_;
};

}  // namespace millrace
