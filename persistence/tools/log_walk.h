#pragma once

#include <absl/functional/function_ref.h>

#include "persistence/log_format.h"
#include "persistence/manifest.h"

namespace millrace::persistence {

struct LoggedBatch {
  BatchHeader header;
  View effects;
  uint64_t segment;
  size_t offset;
  /// Whether every batch before it is there. If not, its effects may refer to what nobody knows.
  bool is_reachable;
};

struct LogSurvey {
  /// Of the last batch that is reachable.
  uint64_t position = 0;
  Millis time = 0;
  /// Each names a file and an offset.
  std::vector<Bytes> faults;
  /// Whether batches after `position` may have been acknowledged. Not every fault costs a batch.
  bool is_cut_short = false;
  /// Where the log breaks off as a crash, or a write that is under way, would leave it. Empty if it does not.
  Bytes tear;
};

/// Gives `visit` each batch of the era that can be read, until it returns false. Unlike recovery it changes nothing,
/// goes on past damage, and can follow a running broker: it reaches all that was written before it began.
LogSurvey walk_log(Disk& disk, const Era& era, absl::FunctionRef<bool(const LoggedBatch&)> visit);

}  // namespace millrace::persistence
