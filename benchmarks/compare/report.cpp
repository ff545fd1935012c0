#include "benchmarks/compare/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace millrace::bench {
namespace {

template <typename Field>
std::optional<Spread> spread(const Series& series, Field Result::* field) {
  std::vector<double> values;
  for (const auto& round : series.rounds) {
    if (const std::optional<double> value = round.*field) values.push_back(*value);
  }
  return values.empty() ? std::nullopt : std::optional(Spread::of(std::move(values)));
}

std::string grouped(double number) {
  auto text = std::to_string(std::llround(number));
  for (auto at = std::ssize(text) - 3; at > 0; at -= 3) text.insert(at, ",");
  return text;
}

std::string hundredths(double number) { return fmt::format("{:.2f}", number); }
std::string percent(double share) { return fmt::format("{:.0f}%", share * 100); }
std::string plain(double number) { return fmt::format("{:g}", number); }

using Style = std::string (*)(double);

std::string median(const std::optional<Spread>& figure, Style style) { return figure ? style(figure->median) : "n/a"; }
std::string worst(const std::optional<Spread>& figure, Style style) { return figure ? style(figure->max) : "n/a"; }
std::string range(const std::optional<Spread>& figure, Style style) {
  return figure ? style(figure->min) + " - " + style(figure->max) : "n/a";
}

double median_rate(const Series& series) {
  return spread(series, &Result::messages_per_second).value_or(Spread{}).median;
}

std::string ratio_to_faster_peer(const Comparison& comparison, const Series& series) {
  double fastest = 0;
  for (const auto& peer : comparison.series) {
    if (!peer.server.is_millrace) fastest = std::max(fastest, median_rate(peer));
  }
  return series.server.is_millrace && fastest > 0 ? hundredths(median_rate(series) / fastest) + "x" : "";
}

Row throughput_cells(const Comparison& comparison, const Series& series) {
  const auto rate = spread(series, &Result::messages_per_second);
  return {median(rate, grouped), range(rate, grouped), ratio_to_faster_peer(comparison, series),
          median(spread(series, &Result::p99_ms), hundredths)};
}

Row lateness_cells(const Comparison& /*comparison*/, const Series& series) {
  const auto p99 = spread(series, &Result::p99_ms);
  return {std::to_string(series.early_messages()), median(spread(series, &Result::p50_ms), hundredths),
          median(p99, hundredths), range(p99, hundredths), worst(spread(series, &Result::max_ms), hundredths)};
}

void print_table(const std::vector<Comparison>& comparisons, Figure figure, Row heading,
                 Row (*cells)(const Comparison&, const Series&)) {
  heading.insert(heading.begin(), {"Workload", "Server"});
  heading.insert(heading.end(), {"Compactions", "Generator CPU", "Server CPU"});
  std::vector<Row> rows{heading};
  for (const auto& comparison : comparisons) {
    if (comparison.workload.figure != figure) continue;
    for (const auto& series : comparison.series) {
      Row& row = rows.emplace_back(cells(comparison, series));
      row.insert(row.begin(), {std::string(comparison.workload.name), series.server.label});
      row.insert(row.end(), {median(spread(series, &Result::compactions), plain),
                             median(spread(series, &Result::generator_cpu), percent),
                             median(spread(series, &Result::server_cpu), percent)});
    }
  }
  if (rows.size() > 1) print_markdown(rows, 2);
}

}  // namespace

Spread Spread::of(std::vector<double> values) {
  std::ranges::sort(values);
  return {values.front(), (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2, values.back()};
}

void print_markdown(const std::vector<Row>& rows, std::size_t name_columns) {
  std::vector<std::string> lines(rows.size());
  std::string rule;
  for (std::size_t column = 0; column < rows.front().size(); ++column) {
    std::size_t width = 0;
    for (const auto& row : rows) width = std::max(width, row[column].size());
    const bool is_name = column < name_columns;
    rule += fmt::format("|{:->{}}", is_name ? '-' : ':', width + 2);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      lines[i] += fmt::format(fmt::runtime(is_name ? "| {:<{}} " : "| {:>{}} "), rows[i][column], width);
    }
  }
  lines.insert(lines.begin() + 1, rule);
  fmt::print("\n");
  for (const auto& line : lines) fmt::print("{}|\n", line);
}

int Series::early_messages() const {
  int total = 0;
  for (const auto& round : rounds) total += round.negative_delays;
  return total;
}

std::string describe(Figure figure, const Result& result) {
  if (figure == Figure::lateness)
    return fmt::format("{} early, p99 {:.2f} ms late", result.negative_delays, result.p99_ms);
  return grouped(result.messages_per_second) + " messages/s";
}

void print_tables(const std::vector<Comparison>& comparisons) {
  print_table(comparisons, Figure::throughput, {"Messages/s", "Min - max", "To faster peer", "p99 ms"},
              throughput_cells);
  print_table(comparisons, Figure::lateness, {"Early", "p50 ms", "p99 ms", "p99 min - max", "Worst ms"},
              lateness_cells);
}

}  // namespace millrace::bench
