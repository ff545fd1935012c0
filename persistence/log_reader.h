#pragma once

#include <absl/functional/function_ref.h>

#include "persistence/log_format.h"
#include "persistence/manifest.h"

namespace millrace::persistence {

/// Where recovery left the log. All of it is synced.
struct LogEnd {
  uint64_t position = 0;
  uint64_t next_segment = 1;
  uint64_t bytes = 0;
  bool is_sealed = true;
};

/// Of those numbered in [first, end).
size_t size_of_segments(Disk& disk, uint64_t first, uint64_t end);

/// Gives `replay` the effects of each batch after the snapshot, in order.
///
/// Where the batches break off, what follows decides. If a later batch calls the missing one durable, acknowledged data
/// is damaged: it throws DamagedFolder and changes nothing. Otherwise a crash tore the tail before it was synced: the
/// tail is moved to a file of its own, with a warning.
LogEnd recover_log(Disk& disk, const Manifest& manifest, absl::FunctionRef<void(View effects)> replay);

}  // namespace millrace::persistence
