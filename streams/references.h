#pragma once

#include "broker/commands/arguments.h"
#include "streams/stream.h"

namespace millrace::streams {

/// What removing an entry does about the groups that need it.
enum class References : uint8_t {
  keep,     // KEEPREF: its id stays on their pending lists.
  remove,   // DELREF: its id leaves them.
  respect,  // ACKED: the entry stays.
};

/// Takes the next word if it is one of the three, unless one is `chosen` already.
bool accept_references(Arguments& arguments, std::optional<References>& chosen);

/// Whether any group has yet to read the id, or has it pending or parked.
bool is_needed(const Stream& stream, Id id);

/// Group names with ids that they have pending.
using Holders = std::vector<std::pair<Bytes, std::vector<Id>>>;
/// Takes the ids off the pending lists. Remove their entries first, so that no limit's DELACKED does.
void drop_references(Engine& engine, const Write<Stream>& stream, const Holders& holders);

}  // namespace millrace::streams
