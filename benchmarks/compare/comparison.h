#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "benchmarks/compare/network.h"

namespace millrace::bench {

struct Options {
  std::string millrace;            ///< The program, or empty to measure the peers alone.
  std::vector<std::string> peers;  ///< When empty, those on PATH.
  Port port = 0;                   ///< When set, the one running server to measure.
  std::filesystem::path dir;
  std::string appendfsync = "always";
  bool replicated = false;  ///< Three nodes of each, in place of one.
  int rounds = 3;
  double seconds = 10;
  std::vector<std::string> only;  ///< When empty, every workload.
};

struct Workload;

std::vector<Workload> choose_workloads(const Options& options);

/// Runs the workloads, with progress on standard error and the report on standard output. Throws if a check fails.
void compare(const Options& options);

}  // namespace millrace::bench
