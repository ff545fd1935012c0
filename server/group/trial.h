#pragma once

#include "server/group/layout.h"

namespace millrace::group {

/// Runs etcd and the nodes until this process is asked to stop. Throws if they cannot be started. `prepare` is
/// called once they are in sync, before they are announced.
void run_trial(const server::Trial& trial, const std::function<void(const Layout&)>& prepare);

}  // namespace millrace::group
