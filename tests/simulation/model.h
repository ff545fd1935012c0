#pragma once

#include <array>
#include <optional>
#include <vector>

#include "broker/base/clock.h"
#include "broker/base/random.h"
#include "tests/support/dump.h"

namespace millrace::test {

/// What a broker must hold after some steps of a mixed workload. It shares no code with the broker.
///
/// A step is one transaction or script. It also counts itself in a key, which tells how many steps a recovery kept.
class Model {
 public:
  /// Steps and checks come at multiples of this, and deadlines in between.
  static constexpr std::chrono::milliseconds tick{10};

  /// Takes a random step, and returns its request. The last reply to that is an array, unless it is refused.
  Bytes step(Random& random, Millis now);
  static size_t steps_kept(const Ask& ask);
  /// Reads all of the broker's data, and returns the name of a key that is not as it should be.
  std::optional<Bytes> find_difference(const Ask& ask, Millis now);

 private:
  struct Item {
    uint64_t id = 0;
    View payload;
    Millis deadline = never;
  };
  using Items = std::vector<Item>;
  class Step;

  void pass_time(Millis now);
  void change_lists(Step& step);
  void change_collections(Step& step);
  void change_texts(Step& step);
  void change_stream(Step& step);
  void schedule(Step& step);

  uint64_t last_id_ = 1'000'000;  // Ids of one length sort alike as numbers and as text.
  bool has_group_ = false;
  Items queue_;
  Items working_;
  Items copy_;
  Items archive_;  // It changes seldom, so that it keeps old extents partly alive.
  Items jobs_;
  Items tags_;
  Items ranks_;
  Items filter_;
  std::array<std::optional<Item>, 4> texts_;
  Items entries_;
  size_t pending_ = 0;  // The first of the entries.
  Items dead_;
  Items later_;
  Items due_;
};

}  // namespace millrace::test
