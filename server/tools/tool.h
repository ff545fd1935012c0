#pragma once

#include <string>

#include "persistence/tools/tools.h"

namespace millrace::server {

/// A subcommand that works on a data folder.
struct Tool {
  enum class Kind : uint8_t { check, repair, log, backup, restore };

  Kind kind = Kind::check;
  std::string dir;
  std::string destination;
  persistence::LogFilter filter;
  persistence::RestorePoint point;
};

/// Runs it as this process, and gives the exit status.
int run_tool(const Tool& tool);

}  // namespace millrace::server
