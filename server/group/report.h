#pragma once

#include "server/group/directory.h"
#include "server/group/survey.h"

namespace millrace::group {

/// Prints a table of the nodes, and what is amiss with each.
void print_nodes(const std::vector<NodeFindings>& nodes);

/// `millrace group status`. Gives the exit status.
int print_status(Directory& directory, const server::Settings& settings, bool as_json);

}  // namespace millrace::group
