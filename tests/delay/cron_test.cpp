#include "delay/cron.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "broker/base/random.h"
#include "delay/grid.h"

namespace millrace::test {
namespace {

using delay::Cron;

Bytes fault_in(View expression) {
  try {
    Cron::parse(expression);
  } catch (const delay::BadCron& error) {
    return error.what();
  }
  return "none";
}

TEST(CronText, SpellingsOfOneRuleAreEqual) {
  const std::vector<std::pair<View, View>> spellings{
      {"5 4 * * *", "0 5 4 * * *"},
      {" \t5  04 *\t* *\r\n", "5 4 * * *"},
      {"*/20 1-3 * * *", "0,20,40 1,2,3 * * *"},
      {"10-30/10,59 0 * * *", "10,20,30,59 0 * * *"},
      {"45/5 0 */10 */6 *", "45,50,55 0 1,11,21,31 1,7 *"},
      {"*/60 0 * * *", "0 0 * * *"},
      {"0 0 * JAN,mar-May,december *", "0 0 * 1,3,4,5,12 *"},
      {"0 0 * * mon-fri", "0 0 * * 1,2,3,4,5"},
      {"0 0 * * 7", "0 0 * * Sunday"},
      {"0 0 * * fri-sun", "0 0 * * 0,5,6"},
      {"0 0 * * 5-7", "0 0 * * 0,5,6"},
      {"0 0 * * 7-2", "0 0 * * 0,1,2"},
      {"0 0 * * 1/2", "0 0 * * 1,3,5"},
      {"0 0 ? * 1", "0 0 * * 1"},
      {"0 0 1 * ?", "0 0 1 * *"},
      {"0 0-23 * * *", "0 * * * *"},
      {"@yearly", "0 0 1 1 *"},
      {"@annually", "0 0 1 1 *"},
      {"@monthly", "0 0 1 * *"},
      {"@weekly", "0 0 * * 0"},
      {" @Daily ", "0 0 * * *"},
      {"@midnight", "0 0 * * *"},
      {"@HOURLY", "0 * * * *"},
  };
  for (const auto& [one, other] : spellings) EXPECT_TRUE(Cron::parse(one) == Cron::parse(other)) << one;
  EXPECT_FALSE(Cron::parse("0 0 * * 1") == Cron::parse("0 0 * * 2"));
}

TEST(CronText, AnErrorNamesThePartAtFault) {
  using namespace std::string_view_literals;
  const std::vector<std::pair<View, View>> faults{
      {" ", "it needs 5 or 6 fields, and has 0"},
      {"* * * *", "it needs 5 or 6 fields, and has 4"},
      {"0 0 0 1 1 * 2030", "it needs 5 or 6 fields, and has 7"},
      {"60 * * * * *", "'60' in the second field is not a number from 0 to 59"},
      {"1,99999999999 * * * *", "'99999999999' in the minute field is not a number from 0 to 59"},
      {"? * * * *", "'?' in the minute field is not a number from 0 to 59"},
      {"0 9-24 * * *", "'24' in the hour field is not a number from 0 to 23"},
      {"0 0 0 * *", "'0' in the day-of-month field is not a number from 1 to 31"},
      {"0 0 L * *", "'L' in the day-of-month field is not a number from 1 to 31"},
      {"0 0 * mon *", "'mon' in the month field is not a name or a number from 1 to 12"},
      {"0 0 * * 5#3", "'5#3' in the day-of-week field is not a name or a number from 0 to 7"},
      {"0 0 * * a\0\xff"sv, R"('a\x00\xff' in the day-of-week field is not a name or a number from 0 to 7)"},
      {"0 22-2 * * *", "'22-2' in the hour field runs backwards"},
      {"1,,2 * * * *", "'1,,2' in the minute field has an empty item"},
      {"1, * * * *", "'1,' in the minute field has an empty item"},
      {"-5 * * * *", "'-5' in the minute field lacks a value"},
      {"/5 * * * *", "'/5' in the minute field lacks a value"},
      {"*/0 * * * *", "'*/0' in the minute field needs a step from 1 to 60"},
      {"*/90 * * * *", "'*/90' in the minute field needs a step from 1 to 60"},
      {"*/ * * * *", "'*/' in the minute field needs a step from 1 to 60"},
      {"@reboot", "'@reboot' is not a known shorthand"},
      {"@daily 5", "'5' cannot follow a shorthand"},
      {"0 0 30 feb *", "it never matches, as day-of-month '30' is not in month 'feb'"},
      {"0 0 31 4,6 ?", "it never matches, as day-of-month '31' is not in month '4,6'"},
      {"0 0 30 feb mon", "none"},
  };
  for (const auto& [expression, fault] : faults) EXPECT_EQ(fault_in(expression), fault) << expression;
  EXPECT_EQ(fault_in("* * * * *" + Bytes(1016, ' ')), "it is longer than 1024 bytes");
}

TEST(CronSearch, CrossesCenturiesWithoutALeapDay) {
  const auto seconds = [](int year, int month, int day) {
    return cctz::civil_second{year, month, day} - cctz::civil_second{};
  };
  const Cron leap_day = Cron::parse("0 0 29 2 *");
  EXPECT_EQ(leap_day.first_from(seconds(2096, 3, 1)), seconds(2104, 2, 29));
  EXPECT_EQ(leap_day.count(seconds(2000, 1, 1), seconds(2400, 1, 1)), 97);
  EXPECT_EQ(Cron::parse("* * * * * *").count(5, seconds(2200, 1, 1)), seconds(2200, 1, 1) - 5);
}

// A random rule, kept as plain sets. An empty one is a wildcard.
class PlainRule {
 public:
  PlainRule(Random& random, int64_t step, bool is_dense) {
    const auto draw = [&](int min, int max, uint64_t wildcards_in_four) {
      std::set<int> values;
      if (random.below(4) < wildcards_in_four) return values;
      for (auto n = 1 + random.below(5); n > 0; --n) values.insert(min + static_cast<int>(random.below(max - min + 1)));
      return values;
    };
    seconds_ = step == 1 ? draw(0, 59, 1) : std::set{0};
    minutes_ = step <= 60 ? draw(0, 59, step == 1 ? 3 : 1) : std::set{0, 30};
    // Clocks change in the small hours.
    hours_ = draw(0, random.below(4) == 0 ? 23 : 3, 1);
    days_ = draw(1, 31, is_dense ? 4 : 2);
    months_ = draw(1, 12, is_dense ? 4 : 2);
    weekdays_ = draw(0, 6, is_dense ? 4 : 2);
    if (!days_.empty()) days_.insert(1 + static_cast<int>(random.below(28)));
  }

  Bytes text() const {
    Bytes text;
    for (const auto* field : {&seconds_, &minutes_, &hours_, &days_, &months_, &weekdays_}) {
      text += field->empty() ? "* " : fmt::format("{} ", fmt::join(*field, ","));
    }
    return text;
  }

  // Looks at the zone's clock at every step, and remembers the latest time that it has shown.
  std::vector<Millis> walk(const cctz::time_zone& zone, int64_t from, int64_t to, int64_t step) const {
    const auto shown_at = [&](int64_t time) {
      return zone.lookup(cctz::time_point<cctz::seconds>{cctz::seconds{time}}).cs;
    };
    std::vector<Millis> ticks;
    cctz::civil_second latest = shown_at(from);
    for (int64_t time = from + step; time <= to; time += step) {
      const cctz::civil_second shown = shown_at(time);
      bool ticks_now = hours_.empty() && matches(shown);
      while (!hours_.empty() && latest < shown) ticks_now |= matches(latest += step);
      if (ticks_now) ticks.push_back(time * 1000);
    }
    return ticks;
  }

 private:
  bool matches(cctz::civil_second time) const {
    const auto has = [](const std::set<int>& field, int value) { return field.empty() || field.contains(value); };
    if (!has(seconds_, time.second()) || !has(minutes_, time.minute()) || !has(hours_, time.hour())) return false;
    const bool by_day = has(days_, time.day());
    const bool by_weekday = has(weekdays_, (static_cast<int>(cctz::get_weekday(cctz::civil_day{time})) + 1) % 7);
    return has(months_, time.month()) &&
           (days_.empty() || weekdays_.empty() ? by_day && by_weekday : by_day || by_weekday);
  }

  std::set<int> seconds_, minutes_, hours_, days_, months_, weekdays_;
};

void expect_ticks(const delay::Grid& grid, const std::vector<Millis>& ticks, Millis from, Millis to, Random& random) {
  ASSERT_EQ(grid.count(from, to), std::ssize(ticks));
  ASSERT_GT(grid.first_after(ticks.empty() ? from : ticks.back()), to);
  for (size_t i = 0; i < ticks.size(); i += 1 + ticks.size() / 100) {
    ASSERT_EQ(grid.first_after(i == 0 ? from : ticks[i - 1]), ticks[i]);
    ASSERT_EQ(grid.first_after(ticks[i] - 1), ticks[i]);
  }
  for (int probe = 0; probe < 10; ++probe) {
    const Millis end = from + static_cast<Millis>(random.below(to - from));
    const int64_t passed = std::ranges::upper_bound(ticks, end) - ticks.begin();
    ASSERT_EQ(grid.count(from, end), passed);
    ASSERT_EQ(grid.count(end, to), std::ssize(ticks) - passed);
    if (passed == 0) continue;
    const auto n = 1 + static_cast<int64_t>(random.below(passed));
    ASSERT_EQ(grid.nth_last(n, from, end), ticks[passed - n]);
  }
}

TEST(CronSearch, AgreesWithAWalk) {
  // Dublin's winter is its daylight saving, Troll's is two hours, and Apia left out 30 December 2011.
  const std::array names{"Europe/Paris",     "America/New_York", "Australia/Lord_Howe", "Australia/Sydney",
                         "America/Santiago", "America/Havana",   "Europe/Dublin",       "Antarctica/Troll",
                         "Pacific/Apia",     "Africa/Casablanca"};
  struct Scale {
    int64_t step;
    int64_t reach;
  };
  constexpr std::array<Scale, 4> scales{{{1, 7200}, {60, 2 * 86'400}, {60, 86'400}, {1800, 200 * 86'400}}};
  Random random{4};
  size_t total = 0;
  for (size_t round = 0; round < 240; ++round) {
    const Bytes name = names[round / scales.size() % names.size()];
    const auto [step, reach] = scales[round % scales.size()];
    cctz::time_zone zone;
    ASSERT_TRUE(cctz::load_time_zone(name, &zone));
    const int year = 2025 + static_cast<int>(random.below(40));
    const cctz::civil_second around =
        name == "Pacific/Apia" ? cctz::civil_second{2011, 12} : cctz::civil_second(year, 1 + random.below(12));
    cctz::time_zone::civil_transition change;
    // A country may have given up daylight saving.
    const auto time = cctz::convert(around, zone);
    ASSERT_TRUE(zone.next_transition(time, &change) || zone.prev_transition(time, &change));
    const int64_t middle = zone.lookup(std::min(change.from, change.to)).trans.time_since_epoch().count();

    const PlainRule rule{random, step, round % scales.size() % 2 == 0};
    SCOPED_TRACE(fmt::format("'{}' in {} around {}", rule.text(), name, middle));
    const auto ticks = rule.walk(zone, middle - reach, middle + reach, step);
    expect_ticks({Cron::parse(rule.text()), *delay::Zone::load(name)}, ticks, (middle - reach) * 1000,
                 (middle + reach) * 1000, random);
    total += ticks.size();
  }
  EXPECT_GT(total, 10'000);
}

}  // namespace
}  // namespace millrace::test
