#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <span>

#include "broker/base/text.h"
#include "broker/commands/quote.h"
#include "delay/cron.h"

namespace millrace::delay {
namespace {

constexpr std::array<View, 12> month_names{"JANUARY", "FEBRUARY", "MARCH",     "APRIL",   "MAY",      "JUNE",
                                           "JULY",    "AUGUST",   "SEPTEMBER", "OCTOBER", "NOVEMBER", "DECEMBER"};
constexpr std::array<View, 7> weekday_names{"SUNDAY",   "MONDAY", "TUESDAY", "WEDNESDAY",
                                            "THURSDAY", "FRIDAY", "SATURDAY"};
constexpr std::array<std::pair<View, View>, 7> shorthands{{{"@YEARLY", "0 0 1 1 *"},
                                                           {"@ANNUALLY", "0 0 1 1 *"},
                                                           {"@MONTHLY", "0 0 1 * *"},
                                                           {"@WEEKLY", "0 0 * * 0"},
                                                           {"@DAILY", "0 0 * * *"},
                                                           {"@MIDNIGHT", "0 0 * * *"},
                                                           {"@HOURLY", "0 * * * *"}}};

// One field of an expression, and how to read it.
struct CronField {
  View name;
  int min;
  int max;
  std::span<const View> names;  // From `min` on.
  bool takes_question_mark = false;
  bool max_is_min = false;  // Sunday is both 0 and 7.

  uint64_t parse(View text) const {
    uint64_t values = 0;
    for (size_t start = 0; start <= text.size();) {
      const size_t end = std::min(text.find(',', start), text.size());
      if (start == end) fail(text, "has an empty item");
      values |= parse_item(text.substr(start, end - start));
      start = end + 1;
    }
    return values;
  }

  bool is_wildcard(View text) const { return text == "*" || (takes_question_mark && text == "?"); }

 private:
  [[noreturn]] void fail(View part, View fault) const {
    throw BadCron{fmt::format("{} in the {} field {}", quote(part), name, fault)};
  }

  static std::optional<int> to_number(View text) {
    int number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc{} || end != text.data() + text.size() || text.starts_with('-')) return std::nullopt;
    return number;
  }

  int cycle() const { return max - min + (max_is_min ? 0 : 1); }

  int parse_value(View text, View item) const {
    if (text.empty()) fail(item, "lacks a value");
    for (size_t i = 0; i < names.size(); ++i) {
      if (is_keyword(text, names[i]) || is_keyword(text, names[i].substr(0, 3))) return min + static_cast<int>(i);
    }
    const auto number = to_number(text);
    if (number && *number >= min && *number <= max) return *number;
    fail(text, fmt::format("is not {}a number from {} to {}", names.empty() ? "" : "a name or ", min, max));
  }

  // An open range, as in "5/15", runs to the end of the cycle.
  std::pair<int, int> parse_range(View text, View item) const {
    const int last_of_cycle = min + cycle() - 1;
    if (is_wildcard(text)) return {min, last_of_cycle};
    const size_t dash = text.find('-');
    const int first = parse_value(text.substr(0, dash), item);
    if (dash == View::npos) return {first, text == item ? first : std::max(first, last_of_cycle)};
    const int last = parse_value(text.substr(dash + 1), item);
    if (first <= last) return {first, last};
    if (max_is_min && last == min) return {first, max};
    if (max_is_min && first == max) return {min, last};
    fail(text, "runs backwards");
  }

  uint64_t parse_item(View item) const {
    const size_t slash = item.find('/');
    const auto [first, last] = parse_range(item.substr(0, slash), item);
    const int step = slash == View::npos ? 1 : to_number(item.substr(slash + 1)).value_or(0);
    if (step < 1 || step > cycle()) fail(item, fmt::format("needs a step from 1 to {}", cycle()));
    uint64_t values = 0;
    for (int value = first; value <= last; value += step) values |= uint64_t{1} << (min + (value - min) % cycle());
    return values;
  }
};

constexpr CronField second_field{"second", 0, 59};
constexpr CronField minute_field{"minute", 0, 59};
constexpr CronField hour_field{"hour", 0, 23};
constexpr CronField day_field{"day-of-month", 1, 31, {}, true};
constexpr CronField month_field{"month", 1, 12, month_names};
constexpr CronField weekday_field{"day-of-week", 0, 7, weekday_names, true, true};

// Seconds come first, whether they were given or not.
std::array<View, 6> split_fields(View text) {
  constexpr View whitespace = " \t\n\v\f\r";
  std::array<View, 6> fields;
  size_t count = 0;
  for (size_t start = text.find_first_not_of(whitespace); start != View::npos; ++count) {
    const size_t end = text.find_first_of(whitespace, start);
    if (count < fields.size()) fields[count] = text.substr(start, end - start);
    start = text.find_first_not_of(whitespace, end);
  }
  if (fields[0].starts_with('@')) {
    const auto* known = std::ranges::find_if(shorthands, [&](auto pair) { return is_keyword(fields[0], pair.first); });
    if (known == shorthands.end()) throw BadCron{fmt::format("{} is not a known shorthand", quote(fields[0]))};
    if (count > 1) throw BadCron{fmt::format("{} cannot follow a shorthand", quote(fields[1]))};
    return split_fields(known->second);
  }
  if (count == 5) return {"0", fields[0], fields[1], fields[2], fields[3], fields[4]};
  if (count != 6) throw BadCron{fmt::format("it needs 5 or 6 fields, and has {}", count)};
  return fields;
}

bool ever_matches(const Cron& cron) {
  constexpr std::array longest{31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  for (int month = 1; month <= 12; ++month) {
    if ((cron.months >> month & 1) != 0 && std::countr_zero(cron.days) <= longest[month - 1]) return true;
  }
  return cron.weekdays != 0;
}

}  // namespace

Cron Cron::parse(View text) {
  if (text.size() > max_text_size) throw BadCron{fmt::format("it is longer than {} bytes", max_text_size)};
  const auto [second, minute, hour, day, month, weekday] = split_fields(text);
  Cron cron{.seconds = second_field.parse(second),
            .minutes = minute_field.parse(minute),
            .hours = hour_field.parse(hour),
            .days = day_field.parse(day),
            .months = month_field.parse(month),
            .weekdays = weekday_field.parse(weekday)};
  cron.has_wildcard_hour = hour.starts_with('*') || std::popcount(cron.hours) == 24;

  // Of the two day fields, one that is not set leaves the choice to the other.
  const auto is_unset = [](View field) { return field == "*" || field == "?" || field == "*/1"; };
  if (is_unset(weekday)) {
    cron.weekdays = 0;
  } else if (is_unset(day)) {
    cron.days = 0;
  }
  if (!ever_matches(cron)) {
    throw BadCron{fmt::format("it never matches, as day-of-month {} is not in month {}", quote(day), quote(month))};
  }
  return cron;
}

}  // namespace millrace::delay
