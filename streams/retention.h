#pragma once

#include "broker/keyspace/key.h"
#include "streams/stream.h"

// QLIMIT's DELACKED. Nothing here has an effect on a stream without it, or without groups.
namespace millrace::streams {

bool deletes_acknowledged(const Keyspace& keyspace, const ReadAny& stream);

/// Deletes the entry if no group needs it.
void delete_if_consumed(const Keyspace& keyspace, const Write<Stream>& stream, Id id);
/// Deletes all such entries.
void delete_all_consumed(const Keyspace& keyspace, const Write<Stream>& stream);

}  // namespace millrace::streams
