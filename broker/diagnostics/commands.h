#pragma once

#include "broker/commands/registry.h"

namespace millrace::diagnostics {

/// SLOWLOG, LATENCY and MONITOR.
void declare_commands(const Registry::Group& group);

}  // namespace millrace::diagnostics
