#pragma once

#include <functional>

#include "benchmarks/compare/comparison.h"
#include "benchmarks/compare/report.h"

namespace millrace::bench {

struct Contender {
  std::vector<std::string> command;  ///< Empty for a server that is already running.
  Identity identity;
};

/// The servers that the options name, Millrace first.
std::vector<Contender> find_contenders(const Options& options);

/// Gives `use` a fresh server, the leader of three fresh ones, or the running one.
void with_server(const Options& options, const Contender& contender, const std::function<void(const Endpoint&)>& use);

}  // namespace millrace::bench
