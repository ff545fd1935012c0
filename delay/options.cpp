// Rules as words: the options of QDELAY, and the same with their progress in a DUMP payload.

#include <fmt/format.h>

#include "broker/commands/options.h"
#include "broker/commands/quote.h"
#include "delay/action.h"
#include "delay/cron.h"
#include "delay/rule.h"

namespace millrace::delay {
namespace {

constexpr Millis min_interval = 10;
constexpr View progress_keyword = "PROGRESS";

enum class Option : uint8_t { nx, xx, in, at, every, cron, tz, times, until, missed, stamp };
constexpr std::array<View, 11> keywords(Option /*unused*/) {
  return {"NX", "XX", "IN", "AT", "EVERY", "CRON", "TZ", "TIMES", "UNTIL", "MISSED", "STAMP"};
}
View keyword_of(Option option) { return keywords(option)[static_cast<size_t>(option)]; }

View take_word(std::span<const View>& words) {
  if (words.empty()) refuse("ERR syntax error: the command to schedule is missing");
  return std::exchange(words, words.subspan(1)).front();
}

int64_t option_number(Option option, View word, int64_t min) {
  if (min == earliest_time && parse_integer(word).value_or(min) < min) {
    refuse(fmt::format("ERR {} takes a Unix time in milliseconds, not seconds", keyword_of(option)));
  }
  return option_integer(keyword_of(option), word, min, latest_time);
}

View option_name(Option option, View word) {
  if (word.empty()) refuse(fmt::format("ERR {} must not be empty", keyword_of(option)));
  return word;
}

View checked_cron(View word) {
  try {
    Cron::parse(word);
  } catch (const BadCron& error) {
    refuse(fmt::format("ERR bad cron expression: {}", error.what()));
  }
  return word;
}

Missed option_missed(View word) {
  const auto missed = named<Missed>(word);
  if (!missed) refuse(fmt::format("ERR MISSED takes ONCE, SKIP or ALL, not {}", quote(word)));
  return *missed;
}

void take_option(Options& options, Option option, std::span<const View>& words) {
  Rule& rule = options.rule;
  const auto value = [&] { return take_option_word(words, keyword_of(option)); };
  switch (option) {
    case Option::nx:
      options.condition = Options::Condition::if_new;
      break;
    case Option::xx:
      options.condition = Options::Condition::if_existing;
      break;
    case Option::in:
      options.delay = option_number(option, value(), 0);
      break;
    case Option::at:
      options.time = option_number(option, value(), earliest_time);
      break;
    case Option::every:
      rule.interval = option_number(option, value(), min_interval);
      break;
    case Option::cron:
      rule.cron = checked_cron(value());
      break;
    case Option::tz:
      rule.zone = option_name(option, value());
      break;
    case Option::times:
      rule.times = option_number(option, value(), 1);
      break;
    case Option::until:
      rule.until = option_number(option, value(), earliest_time);
      break;
    case Option::missed:
      rule.missed = option_missed(value());
      break;
    case Option::stamp:
      rule.stamp = option_name(option, value());
      break;
  }
}

void check_together(const GivenOptions& given) {
  given.forbid_together("NX", "XX");
  given.forbid_together("IN", "AT");
  given.forbid_together("EVERY", "CRON");
  if (given.has("TZ") && !given.has("CRON")) refuse("ERR TZ needs CRON");
  if (given.has("EVERY") || given.has("CRON")) return;
  for (const View option : {"TIMES", "UNTIL", "MISSED"}) {
    if (given.has(option)) refuse(fmt::format("ERR {} needs EVERY or CRON", option));
  }
}

// Stops at the first word that is no option.
Options take_options(std::span<const View>& words) {
  Options options;
  GivenOptions given;
  while (const auto option = words.empty() ? std::nullopt : named<Option>(words.front())) {
    words = words.subspan(1);
    given.add(keyword_of(*option));
    take_option(options, *option, words);
  }
  if (!words.empty() && (named<Verb>(words.front()) || words.front() == progress_keyword)) check_together(given);
  return options;
}

void check_verb(const Rule& rule, std::span<const View> command) {
  const View word = take_word(command);
  const auto verb = named<Verb>(word);
  if (!verb) {
    refuse(
        fmt::format("ERR syntax error: {} is not an option, or LPUSH, RPUSH, XADD, PUBLISH or SPUBLISH", quote(word)));
  }
  if (!rule.stamp.empty() && verb != Verb::xadd) refuse("ERR STAMP needs XADD");
}

Progress take_progress(std::span<const View>& words, const Rule& rule) {
  constexpr View refusal = "ERR the progress of a recurring member is wrong";
  const auto take = [&](int64_t max) {
    const int64_t number = parse_integer(take_word(words)).value_or(-1);
    if (number < 0 || number > max) refuse(refusal);
    return number;
  };
  if (take_word(words) != progress_keyword) refuse(refusal);
  return {.tick = take(rule.last_time()),
          .is_set_by_hand = take(1) == 1,
          .is_absolute = take(1) == 1,
          .fired = take(rule.times == 0 ? latest_time : rule.times - 1),
          .missed = take(latest_time),
          .last_firing = take(latest_time)};
}

}  // namespace

Options Options::take(std::span<const View>& words) {
  const Options options = take_options(words);
  check_verb(options.rule, words);
  if (!options.delay && !options.time && !options.rule.recurs()) refuse("ERR QDELAY needs IN, AT, EVERY or CRON");
  return options;
}

std::vector<Bytes> Plan::words() const {
  std::vector<Bytes> words = rule.words();
  if (!rule.recurs()) return words;
  words.emplace_back(progress_keyword);
  for (const int64_t number : {progress.tick, int64_t{progress.is_set_by_hand}, int64_t{progress.is_absolute},
                               progress.fired, progress.missed, progress.last_firing}) {
    words.push_back(std::to_string(number));
  }
  return words;
}

Plan Plan::take(std::span<const View>& words) {
  const Options options = take_options(words);
  if (options.delay || options.time || options.condition != Options::Condition::always) refuse_syntax();
  Plan plan{options.rule};
  if (plan.rule.recurs()) plan.progress = take_progress(words, plan.rule);
  check_verb(plan.rule, words);
  return plan;
}

}  // namespace millrace::delay
