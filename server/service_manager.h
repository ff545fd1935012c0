#pragma once

#include "broker/base/bytes.h"

namespace millrace::server {

/// Sends a state such as "READY=1" to systemd, if that has asked for it. See sd_notify(3).
void notify_service_manager(View state);

}  // namespace millrace::server
