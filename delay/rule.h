#pragma once

#include <array>
#include <span>
#include <vector>

#include "broker/base/bytes.h"
#include "broker/base/clock.h"

namespace millrace::delay {

/// A time in seconds stays below this until the year 5138, and one in milliseconds has been above it since 1973.
constexpr Millis earliest_time = 100'000'000'000;
/// A score holds every whole number up to here.
constexpr Millis latest_time = Millis{1} << 53;

/// What becomes of ticks that could not fire on time. The numbers are part of the data format.
enum class Missed : uint8_t { once, skip, all };
constexpr std::array<View, 3> keywords(Missed /*unused*/) { return {"ONCE", "SKIP", "ALL"}; }

/// How a member fires, as its user gave it. Zero and empty stand for an option that was left out.
struct Rule {
  Millis interval = 0;
  View cron;
  View zone;
  int64_t times = 0;
  Millis until = 0;
  Missed missed = Missed::once;
  View stamp;

  bool recurs() const { return interval != 0 || !cron.empty(); }
  /// No tick after this fires.
  Millis last_time() const { return until == 0 ? latest_time : until; }
  bool has_ticks_of(const Rule& other) const;
  /// The options that give this rule.
  std::vector<Bytes> words() const;
};

/// How far a recurring rule has got.
struct Progress {
  /// The first tick that has been neither fired nor dropped. It is the member's score, unless that was set by hand.
  Millis tick = 0;
  bool is_set_by_hand = false;
  /// The tick was given by AT, so it holds whatever the clock said then.
  bool is_absolute = false;
  int64_t fired = 0;
  int64_t missed = 0;
  Millis last_firing = 0;
};

/// What is stored with a member's command.
struct Plan {
  Rule rule;
  Progress progress;

  /// Empty for a rule with no options.
  Bytes encode() const;
  /// The views point into `stored`.
  static Plan decode(View stored);
  /// What becomes of an encoded plan when its member's score is set by hand.
  static Bytes set_by_hand(View stored);

  /// The form in a DUMP payload: the rule's options, and then the progress if it recurs.
  std::vector<Bytes> words() const;
  /// Takes that form from the front of `words`, which go on with the command. Refuses what `words()` cannot give.
  static Plan take(std::span<const View>& words);
};

/// The options of QDELAY.
struct Options {
  enum class Condition : uint8_t { always, if_new, if_existing };
  Condition condition = Condition::always;
  std::optional<Millis> delay;
  std::optional<Millis> time;
  Rule rule;

  /// Takes them from the front of `words`, which go on with the command. A refusal names the part at fault. It does not
  /// look for the zone.
  static Options take(std::span<const View>& words);
};

}  // namespace millrace::delay
