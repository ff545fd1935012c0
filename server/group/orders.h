#pragma once

#include "server/config/settings.h"
#include "server/group/directory.h"

// The subcommands that change who leads. Each throws std::runtime_error to say why it has not.
namespace millrace::group {

/// To the node at this address, or to any in sync if it is empty.
void hand_over(Directory& directory, const Bytes& successor);

/// Unless it `is_confirmed`, the operator must type the address again.
void force(Directory& directory, const server::Settings& settings, const Bytes& address, bool is_confirmed);

}  // namespace millrace::group
