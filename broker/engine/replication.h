#pragma once

#include "broker/base/bytes.h"
#include "broker/base/clock.h"

namespace millrace {

/// What the engine does with commands that read or change data. All others, such as PING and INFO, always run.
struct Service {
  enum class Level : uint8_t {
    full,
    reads,  // Writes are refused, no alarm rings, and what a read changes is undone.
    held,   // They wait, and no alarm rings.
    none,
  };

  Level level = Level::full;
  Bytes refusal;  // The error for those that are refused.

  bool operator==(const Service&) const = default;
};

/// Keeps other nodes' copies of the data, and says when enough of them have a batch for it to count as committed.
/// Batches are known by their positions in the log.
class Replication {
 public:
  virtual ~Replication() = default;

  /// These come at the start and at the end of `Engine::finish_batch`, and so never in the middle of a command.
  virtual void before_commit() = 0;
  virtual void after_commit() = 0;
  virtual std::optional<Instant> next_deadline() const = 0;

  /// The last batch that the data in memory depends on, even if it is still open.
  virtual uint64_t horizon() const = 0;
  /// The last batch that needs nothing more from other nodes.
  virtual uint64_t committed() const = 0;
};

}  // namespace millrace
