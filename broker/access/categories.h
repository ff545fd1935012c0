#pragma once

#include <vector>

#include "broker/commands/command.h"

namespace millrace {
class Registry;
}

namespace millrace::access {

/// A command's ACL categories, without their `@`.
std::vector<View> categories_of(const Command& command);
bool is_in_category(const Command& command, View category);

/// All that a rule may name: those of the declared commands, and the rest of Redis's, which are empty here.
std::vector<View> all_categories(const Registry& registry);

/// Whether Redis has this command and Millrace does not. A rule may name it, so that Redis's ACL files load.
bool is_absent_command(View id);

}  // namespace millrace::access
