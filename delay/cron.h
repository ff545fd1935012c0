#pragma once

#include <cstdint>
#include <stdexcept>

#include "broker/base/bytes.h"

namespace millrace::delay {

/// Its message names the part of the expression that is at fault.
struct BadCron : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A cron expression: the times that it matches, as a wall clock shows them. Times are seconds since midnight on
/// 1 January 1970 on that clock, so zones play no part here.
struct Cron {
  static constexpr size_t max_text_size = 1024;

  /// Takes 5 fields, 6 with seconds first, or a shorthand such as "@daily". Throws BadCron for any other text, and for
  /// an expression that never matches.
  static Cron parse(View text);

  /// The first match at or after `from`.
  int64_t first_from(int64_t from) const;
  /// The number of matches in [from, to). It takes a step for each month between them.
  int64_t count(int64_t from, int64_t to) const;

  bool operator==(const Cron&) const = default;

  // Bit n stands for the value n. A day matches if it is in `days` or in `weekdays`.
  uint64_t seconds = 0;
  uint64_t minutes = 0;
  uint64_t hours = 0;
  uint64_t days = 0;
  uint64_t months = 0;
  uint64_t weekdays = 0;  // Sunday is 0.
  /// The hour field starts with `*`, or has every hour.
  bool has_wildcard_hour = false;
};

}  // namespace millrace::delay
