#pragma once

#include <algorithm>

#include "server/web/queue_board.h"

namespace millrace::web {

/// The sum of some queues.
struct Totals {
  size_t queues = 0;
  size_t depth = 0;
  double rate_in = 0;
  double rate_out = 0;
  Millis oldest_age = 0;
  size_t groups = 0;
  size_t lag = 0;
  size_t pending = 0;
  uint64_t dead = 0;
  size_t scheduled = 0;
  size_t held = 0;
  Millis lateness = 0;

  void add(const QueueRow& row, Millis now) {
    ++queues;
    depth += row.depth();
    rate_in += row.rate_in;
    rate_out += row.rate_out;
    oldest_age = std::max(oldest_age, row.oldest_age(now).value_or(0));
    groups += row.vitals.groups.size();
    for (const GroupVitals& group : row.vitals.groups) {
      lag += group.lag;
      pending += group.pending;
      dead += group.dead;
    }
    scheduled += row.vitals.scheduled;
    held += row.vitals.held;
    lateness = std::max(lateness, row.lateness(now));
  }
};

struct GroupRow {
  const QueueRow* stream;
  const GroupVitals* group;

  std::optional<Millis> oldest_age(Millis now) const { return age_at(group->oldest_at, now); }
};

}  // namespace millrace::web
