#pragma once

#include "cluster/status.h"

namespace millrace::cluster {

/// The part that a node plays among others: a lone broker with copies, a plain copy, or a member of a group.
class Role {
 public:
  virtual ~Role() = default;

  /// As those of Replication. The node's Source has just read its links.
  virtual void before_commit() = 0;
  virtual void after_commit() = 0;
  virtual std::optional<Duration> time_to_next_work() const = 0;
  virtual void describe(Status& status) const = 0;
};

}  // namespace millrace::cluster
