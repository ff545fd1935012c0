#pragma once

#include "broker/keyspace/queueing.h"

namespace millrace {
class Registry;
}

namespace millrace::limits {

/// Registers QLIMIT and QINFO, and the type and effects of limits.
void register_limits(Registry& registry);

/// What QINFO says of a key, which need not exist.
Report report_on(Engine& engine, int db, View key);

/// The names in a database that have a limit, in no order.
std::vector<Bytes> limited_names(const Keyspace& keyspace, int db);

}  // namespace millrace::limits
