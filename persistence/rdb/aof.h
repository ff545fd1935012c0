#pragma once

#include <absl/functional/function_ref.h>

#include "broker/resp/request_parser.h"
#include "persistence/rdb/file_reader.h"

// Reading Redis's append-only files: commands as a client sends them, with comments between.
namespace millrace::rdb {

/// The files that a manifest names, in the order in which they are to be read. Throws BadFile.
std::vector<Bytes> read_aof_manifest(View text);

/// Gives `visit` each command from `start` on, with the offset of its end. Returns where the last whole command or
/// transaction ends, which is before the end of the file if that is cut short. Throws BadFile.
size_t read_commands(View file, size_t start, const RequestLimits& limits,
                     absl::FunctionRef<void(std::span<const View> words, size_t end)> visit);

}  // namespace millrace::rdb
