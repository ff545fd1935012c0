#pragma once

#include <string>
#include <vector>

#include "benchmarks/compare/run.h"
#include "benchmarks/compare/workloads.h"

namespace millrace::bench {

struct Identity {
  std::string label;  ///< Name and version.
  bool is_millrace = false;
};

/// Every round of one workload on one server.
struct Series {
  Identity server;
  std::vector<Result> rounds;

  int early_messages() const;
};

struct Comparison {
  Workload workload;
  std::vector<Series> series;
};

/// One figure over the rounds.
struct Spread {
  double min;
  double median;
  double max;

  /// There must be at least one.
  static Spread of(std::vector<double> values);
};

using Row = std::vector<std::string>;

/// Pads the cells, so that the table also reads well in a terminal. Names go to the left and figures to the right.
void print_markdown(const std::vector<Row>& rows, std::size_t name_columns);

/// A few words on one run, to show progress.
std::string describe(Figure figure, const Result& result);

/// Prints one Markdown table for each kind of figure that was measured.
void print_tables(const std::vector<Comparison>& comparisons);

}  // namespace millrace::bench
