#pragma once

#include "server/moving/destination.h"
#include "server/moving/mapped_file.h"

namespace millrace::moving {

struct LoadedDump {
  size_t size = 0;
  /// The database in which the commands that follow a replica's dump begin.
  int64_t selected_db = 0;
};

/// Adds the keys and libraries of the dump at the start of `file`. `advance` is told often of how many more bytes have
/// been read. Throws rdb::BadFile.
LoadedDump load_dump(Destination& destination, MappedFile& file, absl::FunctionRef<void(size_t)> advance);

}  // namespace millrace::moving
