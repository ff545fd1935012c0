#pragma once

#include "server/broker.h"
#include "server/moving/moving.h"
#include "server/moving/omissions.h"
#include "server/moving/staging.h"

namespace millrace::moving {

/// When a command takes itself to run.
enum class Moment : uint8_t {
  /// Before every expiry, so that it can be given one that has passed, and meets no key or field that is overdue.
  outset,
  /// For one that needs the time. It finds its keys even if they are overdue.
  present,
};

/// The broker that an import fills. It has no clients, no log and no alarms: pages spill as memory fills, and one
/// snapshot at the end makes all of it last. Nothing expires in it, since Redis says when it has removed something.
class Destination {
 public:
  Destination(const Import& plan, const server::Environment& environment, persistence::Disk& folder);

  const Import& plan() const { return plan_; }
  const Clock& real_clock() const { return clock_.real; }
  Engine& engine() { return broker_.engine(); }
  Keyspace& keyspace() { return engine().keyspace(); }
  Omissions& omissions() { return omissions_; }
  Staging& staging() { return staging_; }
  size_t count_keys();

  /// Throws the command's CommandError.
  void run(int db, Words words, Moment moment = Moment::outset);
  /// For parsing a command's arguments as its handler would.
  Call call_for(int db, Words words);
  /// Keeps memory within its limit, and throws if it cannot or if the operator has asked to stop. Call it for about
  /// each `piece_size` of input, where no view of a page is held.
  void tend();
  static constexpr size_t piece_size = 256 * kib;

  /// Throws if something would be left out and the operator has not allowed that.
  void require_complete();
  /// Writes all the data. More can be added after it, for another save.
  void save();
  /// Makes the last save the folder's data, and says what that is.
  void commit(const Print& print);

 private:
  struct StoppedClock final : Clock {
    explicit StoppedClock(const Clock& clock) : real{clock} {}
    Duration wall() const override { return moment == Moment::present ? real.wall() : Duration{}; }
    Instant monotonic() const override { return real.monotonic(); }

    const Clock& real;
    Moment moment = Moment::present;
  };

  void go_to(Moment moment);
  void run_at_present(const Command& command, int db, Words words);

  const Import& plan_;
  Staging staging_;
  StoppedClock clock_;
  server::Broker broker_;
  Session session_{broker_.engine()};
  Omissions omissions_{broker_.engine().keyspace()};
  size_t saved_keys_ = 0;
};

}  // namespace millrace::moving
