#pragma once

#include <deque>
#include <optional>

#include "broker/base/clock.h"

namespace millrace {

class Engine;
class Session;

/// The clients that have yet to log in. Anyone can be one, so they keep a place only for a while, and for less if
/// another client wants it.
class Strangers {
 public:
  explicit Strangers(Engine& engine) : engine_{engine} {}

  /// For a session that has just been opened.
  void add(const Session& session);
  /// Drops the oldest, once that has had a fair time, and returns whether it did. The session ends with the batch.
  bool make_room();
  /// Drops those whose time is up, and returns when the next one's is.
  std::optional<Instant> drop_overdue();

 private:
  struct Arrival {
    uint64_t session;
    Instant time;
  };

  /// Null if it has logged in or gone.
  Session* find(const Arrival& arrival) const;
  bool drop_oldest(Duration least_age);

  Engine& engine_;
  std::deque<Arrival> arrivals_;  // The oldest is first.
};

}  // namespace millrace
