// An input is four bytes of time, and an expression.

#include <ctime>

#include "delay/cron.h"
#include "tests/fuzz/fuzz.h"

namespace millrace::fuzz {
namespace {

using delay::Cron;

constexpr int64_t day = 86'400;

bool has(uint64_t values, int64_t value) { return (values >> value & 1) != 0; }

// By the C library's calendar, which the code under test does not use.
bool matches_day(const Cron& cron, time_t time) {
  std::tm date{};
  gmtime_r(&time, &date);
  return has(cron.months, date.tm_mon + 1) && (has(cron.days, date.tm_mday) || has(cron.weekdays, date.tm_wday));
}

int64_t search_slowly(const Cron& cron, int64_t from) {
  const auto start_of_next = [](int64_t time, int64_t unit) { return time - time % unit + unit; };
  for (int64_t time = from; time < from + 9 * 366 * day;) {
    if (!matches_day(cron, time)) {
      time = start_of_next(time, day);
    } else if (!has(cron.hours, time / 3600 % 24)) {
      time = start_of_next(time, 3600);
    } else if (!has(cron.minutes, time / 60 % 60)) {
      time = start_of_next(time, 60);
    } else if (!has(cron.seconds, time % 60)) {
      ++time;
    } else {
      return time;
    }
  }
  throw std::logic_error{"an expression that never matches is accepted"};
}

void check_cron(View input) {
  const int64_t start = int64_t{take<uint32_t>(input)} * 7;  // Up to the year 2922.
  Cron cron;
  try {
    cron = Cron::parse(input);
  } catch (const delay::BadCron& error) {
    require(!View{error.what()}.empty(), "a refusal says why");
    return;
  }
  int64_t from = start;
  for (int ticks = 0; ticks < 3; ++ticks) {
    const int64_t tick = cron.first_from(from);
    require(tick == search_slowly(cron, from), "the next tick is the first later time that matches");
    from = tick + 1;
    require(cron.count(start, tick) == ticks && cron.count(start, from) == ticks + 1, "ticks are counted");
  }
}

std::vector<Bytes> cron_seeds() {
  std::vector<Bytes> seeds;
  for (const Bytes expression : {"* * * * *", "*/15 0 9-17/2 ? jan,JUNE mon-fri", "0 0 29 2 *", "5/7 3 1,31 * 7",
                                 "0 0 * * sat-sun", "@weekly", "0 0 30 2 *", "61 * * * *"}) {
    seeds.push_back("time" + expression);
  }
  return seeds;
}

}  // namespace

const Target cron_target{check_cron, cron_seeds};

}  // namespace millrace::fuzz
