#pragma once

#include "server/group/group_tool.h"

namespace millrace::group {

/// Runs etcd and the nodes until this process is asked to stop. Throws if they cannot be started.
void run_trial(const server::Trial& trial);

}  // namespace millrace::group
