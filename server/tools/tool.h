#pragma once

#include <string>

#include "persistence/tools/tools.h"
#include "server/moving/moving.h"

namespace millrace::server {

/// A subcommand that works on a data folder.
struct Tool {
  enum class Kind : uint8_t { check, repair, log, backup, restore, import_data, export_data };

  Kind kind = Kind::check;
  std::string dir;
  std::string destination;
  persistence::LogFilter filter;
  persistence::RestorePoint point;
  moving::Import import_plan;
  moving::Export export_plan;
};

/// Runs it as this process, and gives the exit status.
int run_tool(const Tool& tool);

}  // namespace millrace::server
