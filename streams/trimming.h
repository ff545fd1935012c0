#pragma once

#include "streams/references.h"

namespace millrace::streams {

/// The `MAXLEN|MINID [=|~] threshold [LIMIT count] [KEEPREF|DELREF|ACKED]` of XADD and XTRIM.
class Trimming {
 public:
  static constexpr Shape shape{.words = 2, .variable = true};

  /// Takes all the words that are left, which must name a threshold.
  static Trimming parse(Arguments& arguments);

  /// Takes the next option if it is one of these.
  bool accept(Arguments& arguments);
  /// Refuses options that do not go together.
  void check() const;

  /// Returns the number of entries removed.
  size_t run(Engine& engine, const Write<Stream>& stream) const;

 private:
  enum class Strategy : uint8_t { none, max_length, min_id };

  void start(Strategy strategy, Arguments& arguments);
  size_t count_to_remove(const Stream& stream) const;

  Strategy strategy_ = Strategy::none;
  bool approximate_ = false;
  size_t max_length_ = SIZE_MAX;
  Id min_id_;
  std::optional<size_t> limit_;  // Zero is no limit.
  std::optional<References> references_;
};

}  // namespace millrace::streams
