#include <fmt/format.h>

#include "benchmarks/compare/backlog/backlog.h"
#include "benchmarks/compare/contenders.h"
#include "benchmarks/compare/ledger.h"
#include "benchmarks/compare/report.h"
#include "benchmarks/compare/run.h"
#include "benchmarks/compare/server.h"
#include "benchmarks/compare/workloads.h"

namespace millrace::bench {
namespace {

using namespace std::chrono_literals;

constexpr int busy_connections = 16;
constexpr Seconds usual_time = 3s;

void fill(Connection& connection, const BacklogOptions& backlog) {
  Ledger ledger(backlog.message_size);
  Batch pushes({"RPUSH", "backlog", ledger.blank()}, chunk);
  for (int added = 0; added < backlog.messages(); added += chunk) {
    for (int i = 0; i < chunk; ++i) ledger.issue(pushes.word(i, 2));
    connection.send(pushes);
    for (int i = 0; i < chunk; ++i) connection.wait_for_reply().integer();
  }
}

Task turn_over(Run& run, Connection& connection, std::size_t size, const std::function<bool()>& goes_on) {
  const std::string request = encode({"RPUSH", "backlog", std::string(size, 'x')}) + encode({"LPOP", "backlog"});
  while (goes_on()) {
    const auto sent = connection.send(request);
    (co_await connection.reply()).integer();
    (co_await connection.reply()).bulk();
    run.record_round_trip(sent);
    run.count(1);
  }
}

Task compact(Connection& connection, bool& is_done) {
  connection.send(encode({"BGREWRITEAOF"}));
  (co_await connection.reply()).status();
  while (!is_done) {
    connection.send(encode({"INFO", "persistence"}));
    is_done = (co_await connection.reply()).bulk().find("aof_rewrite_in_progress:0") != std::string_view::npos;
  }
}

Result measure_load(const ServerProcess& server, std::size_t size, bool compacting) {
  Run run({server.port(), {server.pid()}}, usual_time);
  bool is_done = false;
  const std::function<bool()> goes_on = [&] { return compacting ? !is_done : run.has_time(); };
  for (int i = 0; i < busy_connections; ++i) run.spawn(turn_over(run, run.connect(), size, goes_on));
  if (compacting) run.spawn(compact(run.connect(), is_done));
  run.measure();
  return run.finish();
}

}  // namespace

void measure_compaction(const Options& options, const BacklogOptions& backlog) {
  std::vector<Row> rows{
      {"Server", "Usual p99 ms", "Usual worst ms", "Compacting p99 ms", "Compacting worst ms", "Took s"}};
  const auto contenders = find_contenders(options);
  for (int round = 0; round < options.rounds; ++round) {
    for (Contender contender : contenders) {
      contender.command.insert(contender.command.end(), {"--auto-aof-rewrite-min-size", "1000gb"});
      const ServerProcess server(contender.command, options.dir);
      server.wait_until_listening();
      Loop loop;
      Connection connection(loop, server.port());
      fill(connection, backlog);
      loop.run_for(usual_time);
      const Result usual = measure_load(server, backlog.message_size, false);
      const auto start = Clock::now();
      const Result compacting = measure_load(server, backlog.message_size, true);
      Row& row = rows.emplace_back(Row{contender.identity.label});
      for (const double figure :
           {usual.p99_ms, usual.max_ms, compacting.p99_ms, compacting.max_ms, Seconds(Clock::now() - start).count()}) {
        row.push_back(fmt::format("{:.2f}", figure));
      }
      fmt::print(stderr, "{}\n", fmt::join(row, " "));
    }
  }
  print_markdown(rows, 1);
}

}  // namespace millrace::bench
