#pragma once

#include "broker/keyspace/neutral.h"
#include "streams/stream.h"

// A consumer group to and from the neutral form, for DUMP and RESTORE.
namespace millrace::streams {

using Form = neutral::Stream;

inline Form::Id convert(Id id) { return {id.millis, id.sequence}; }
inline Id convert(Form::Id id) { return {id.millis, id.sequence}; }

Form::Group describe_group(View name, const Group& group, neutral::Arena& arena);
/// Refuses, or throws CorruptData, unless QPOLICY would take the group's policy on `key` and its entries fit it.
void check_group(const Form::Group& form, Call& call, View key);
/// The stream must have its entries. Leases start again in full.
void build_group(const Form::Group& form, const Write<Stream>& stream);

}  // namespace millrace::streams
