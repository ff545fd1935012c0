#pragma once

#include "broker/base/clock.h"

// How long nodes wait for each other. Safety depends on none of these.
namespace millrace::cluster::timing {

using namespace std::chrono_literals;

constexpr Duration tick = 50ms;
constexpr Duration heartbeat = 100ms;
/// How long news of a commit waits for a batch to carry it.
constexpr Duration commit_news = 1ms;
/// A follower that has heard nothing for this long says that it has no leader.
constexpr Duration silence = 1s;
/// It gives up an attempt to connect after this long.
constexpr Duration greeting = 1500ms;
constexpr Duration follower_timeout = 3s;
/// A follower may be silent while it applies a large batch or syncs a large file.
constexpr Duration feed_timeout = 10s;
/// How long the log is kept for a follower that has gone.
constexpr Duration absence = 10min;

/// A follower joins the in-sync set when it lags less than the first, and leaves it when it lags more than the second.
constexpr Duration lag_to_join = 500ms;
constexpr Duration lag_to_leave = 1500ms;
/// A node that cannot commit for this long stops keeping its clients waiting.
constexpr Duration stall = 2s;
/// A leader that is too far ahead holds writes for this long at a time.
constexpr Duration write_pause = 2ms;
constexpr Duration own_write = 5s;
constexpr Duration handover = 2s;
/// The longest that requests wait for a slot to change its owner.
constexpr Duration slot_pause = 1s;

}  // namespace millrace::cluster::timing
