#pragma once

#include "server/config/settings.h"

namespace millrace::server {

/// HOST:PORT at which others reach this broker: announce-address, with what it lacks worked out. The ports and
/// addresses in `settings` must be those that were taken. It may wait for a name to be looked up, but sends nothing.
std::string own_address(const Settings& settings);

}  // namespace millrace::server
