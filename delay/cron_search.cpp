#include <bit>
#include <chrono>
#include <utility>

#include "delay/cron.h"

namespace millrace::delay {
namespace {

constexpr int64_t seconds_per_day = 86'400;

constexpr uint64_t bits_below(int64_t bit) { return (uint64_t{1} << bit) - 1; }
constexpr bool has_bit(uint64_t bits, int64_t bit) { return (bits >> bit & 1) != 0; }

int64_t nth_bit(uint64_t bits, int64_t n) {
  for (; n > 0; --n) bits &= bits - 1;
  return std::countr_zero(bits);
}

struct CivilTime {
  explicit CivilTime(int64_t time) {
    const std::chrono::sys_seconds point{std::chrono::seconds{time}};
    const auto midnight = std::chrono::floor<std::chrono::days>(point);
    const std::chrono::year_month_day date{midnight};
    month = date.year() / date.month();
    day = unsigned{date.day()};
    second = (point - midnight).count();
  }

  std::chrono::year_month month{};
  int64_t day;
  int64_t second;  // Of the day.
};

// Bit n stands for day n.
uint64_t matching_days(const Cron& cron, std::chrono::year_month month) {
  if (!has_bit(cron.months, unsigned{month.month()})) return 0;
  constexpr uint64_t every_week = 0x0000'0408'1020'4081;  // Each seventh bit, for seven weeks.
  const unsigned first_weekday = std::chrono::weekday{std::chrono::sys_days{month / 1}}.c_encoding();
  const uint64_t by_weekday = (cron.weekdays * every_week) >> first_weekday << 1;
  return (cron.days | by_weekday) & bits_below(unsigned{(month / std::chrono::last).day()} + 1);
}

// How many times of a matching day match before this second of it.
int64_t matches_before(const Cron& cron, int64_t second) {
  const int64_t hour = second / 3600;
  const int64_t minute = second / 60 % 60;
  int64_t minutes = int64_t{std::popcount(cron.hours & bits_below(hour))} * std::popcount(cron.minutes);
  if (has_bit(cron.hours, hour)) minutes += std::popcount(cron.minutes & bits_below(minute));
  const bool in_minute = has_bit(cron.hours, hour) && has_bit(cron.minutes, minute);
  return minutes * std::popcount(cron.seconds) +
         (in_minute ? std::popcount(cron.seconds & bits_below(second % 60)) : 0);
}

int64_t matches_per_day(const Cron& cron) { return matches_before(cron, seconds_per_day); }

// How many times match in its month before this one.
int64_t matches_before(const Cron& cron, const CivilTime& time) {
  const uint64_t days = matching_days(cron, time.month);
  const int64_t today = has_bit(days, time.day) ? matches_before(cron, time.second) : 0;
  return std::popcount(days & bits_below(time.day)) * matches_per_day(cron) + today;
}

int64_t matches_in(const Cron& cron, std::chrono::year_month month) {
  return std::popcount(matching_days(cron, month)) * matches_per_day(cron);
}

// The month must have more than `n` matches.
int64_t nth_match(const Cron& cron, std::chrono::year_month month, int64_t n) {
  const auto take_digit = [&n](uint64_t values) {
    return nth_bit(values, std::exchange(n, n / std::popcount(values)) % std::popcount(values));
  };
  const int64_t second = take_digit(cron.seconds);
  const int64_t minute = take_digit(cron.minutes);
  const int64_t hour = take_digit(cron.hours);
  const int64_t day =
      std::chrono::sys_days{month / 1}.time_since_epoch().count() + take_digit(matching_days(cron, month)) - 1;
  return day * seconds_per_day + hour * 3600 + minute * 60 + second;
}

}  // namespace

// The rarest match is 29 February, so this looks at no more than eight years.
int64_t Cron::first_from(int64_t from) const {
  const CivilTime start{from};
  int64_t passed = matches_before(*this, start);
  for (auto month = start.month;; month += std::chrono::months{1}, passed = 0) {
    if (passed < matches_in(*this, month)) return nth_match(*this, month, passed);
  }
}

int64_t Cron::count(int64_t from, int64_t to) const {
  if (from >= to) return 0;
  const CivilTime start{from};
  const CivilTime end{to};
  int64_t total = matches_before(*this, end) - matches_before(*this, start);
  for (auto month = start.month; month < end.month; month += std::chrono::months{1}) total += matches_in(*this, month);
  return total;
}

}  // namespace millrace::delay
