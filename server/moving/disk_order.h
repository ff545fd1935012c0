#pragma once

#include <vector>

#include "broker/keyspace/keyspace.h"

namespace millrace::moving {

/// A database's values in the order in which their first pages lie on disk. A scan gives them by hash, and to read
/// them so would take a seek for each key.
std::vector<const Value*> values_in_disk_order(const Keyspace& keyspace, int db);

}  // namespace millrace::moving
