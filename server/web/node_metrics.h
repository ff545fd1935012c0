#pragma once

#include "cluster/status.h"
#include "server/web/exposition.h"

namespace millrace::web {

/// Writes nothing for a broker that is alone.
void write_node(Exposition& out, const cluster::Status& node);

}  // namespace millrace::web
