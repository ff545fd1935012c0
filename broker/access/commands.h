#pragma once

#include "broker/commands/registry.h"

namespace millrace::access {

/// ACL and its subcommands, but for those on the file.
void declare_acl_commands(const Registry::Group& group);

}  // namespace millrace::access
