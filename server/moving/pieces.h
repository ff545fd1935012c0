#pragma once

#include <absl/functional/function_ref.h>

#include "broker/commands/registry.h"
#include "broker/keyspace/neutral.h"

namespace millrace::moving {

/// Gives a value's neutral form, a large one in pieces as `rdb::Pieces` describes them. Pages may spill between them.
void describe_in_pieces(const Registry& registry, const Value& value, absl::FunctionRef<void(neutral::Form&)> visit);

}  // namespace millrace::moving
