#include <fmt/format.h>

#include <map>

#include "benchmarks/compare/failure.h"
#include "benchmarks/compare/ledger.h"
#include "benchmarks/compare/report.h"
#include "benchmarks/compare/shards/cluster.h"
#include "benchmarks/compare/shards/shards.h"

namespace millrace::bench {
namespace {

constexpr int clients_per_queue = 4;
constexpr std::size_t bytes_per_request = 1 << 20;
constexpr Seconds calm_time{2};

using Connections = std::map<Port, Connection>;

struct BusyQueue {
  std::string key;
  Ledger ledger;
  Clock::duration longest_gap{};

  double take_longest_gap_ms() { return Seconds(std::exchange(longest_gap, {})).count() * 1000; }
};

// As a cluster client does, it connects to a node when it is first sent there.
Task push_and_pop(Loop& loop, Connections& connections, Port port, BusyQueue& queue, const bool& goes_on) {
  Batch push({"RPUSH", queue.key, queue.ledger.blank()}, 1);
  const Batch pop({"LPOP", queue.key}, 1);
  auto acknowledged = Clock::now();
  for (bool is_push = true; goes_on || !is_push; is_push = !is_push) {
    if (is_push) queue.ledger.issue(push.word(0, 2));
    while (true) {
      Connection& connection = connections.try_emplace(port, loop, port).first->second;
      connection.send(is_push ? push.bytes() : pop.bytes());
      Reply& reply = co_await connection.reply();
      if (const auto next = reply.redirection()) {
        if (*next != 0) port = *next;
        continue;
      }
      is_push ? void(reply.integer()) : void(queue.ledger.redeem(reply.bulk()));
      break;
    }
    const auto before = std::exchange(acknowledged, Clock::now());
    queue.longest_gap = std::max(queue.longest_gap, acknowledged - before);
  }
}

class MoveRun {
 public:
  MoveRun(const Options& options, const BacklogOptions& backlog, const std::string& limit)
      : cluster_(options, 2, {"--maxmemory", limit}),
        per_request_(static_cast<int>(std::max<std::size_t>(bytes_per_request / backlog.message_size, 1))),
        requests_((backlog.messages() + per_request_ - 1) / per_request_),
        moving_{"{moving}:jobs", Ledger(backlog.message_size)},
        other_{"", Ledger(backlog.message_size)},
        source_(cluster_.owner_of(moving_.key)),
        target_(&source_ == &cluster_.groups().front() ? cluster_.groups().back() : cluster_.groups().front()) {
    for (int n = 0; other_.key.empty() || &cluster_.owner_of(other_.key) != &source_; ++n) {
      other_.key = fmt::format("{{other-{}}}:jobs", n);
    }
  }

  std::vector<double> play() try {
    const Port port = source_.await_leader().port;
    Connection control(loop_, port);
    fill(control);
    const double spilled = std::stod(info_field(control, "memory", "spilled_bytes").value_or("0"));
    const auto slot = std::to_string(control.call({"CLUSTER", "KEYSLOT", moving_.key}).integer());

    for (int i = 0; i < clients_per_queue; ++i) {
      for (BusyQueue* queue : {&moving_, &other_})
        clients_.push_back(push_and_pop(loop_, connections_.emplace_back(), port, *queue, goes_on_));
    }
    for (const Task& client : clients_) client.start();
    loop_.run_for(calm_time);
    const double usual = std::max(moving_.take_longest_gap_ms(), other_.take_longest_gap_ms());

    const auto start = Clock::now();
    const ServerProcess tool = cluster_.start_tool({"move", slot, target_.name(), "--attempts", "1"});
    loop_.run_until([&] { return Cluster::has_ended(tool); });
    const Seconds took = Clock::now() - start;
    loop_.run_for(calm_time);
    goes_on_ = false;
    loop_.run_until([&] { return std::ranges::all_of(clients_, &Task::done); });

    cluster_.expect_whole();
    drain();
    const double megabytes = static_cast<double>(backlog_size() * moving_.ledger.blank().size()) / 1e6;
    return {megabytes,    spilled / 1e6,           usual, moving_.take_longest_gap_ms(), other_.take_longest_gap_ms(),
            took.count(), megabytes / took.count()};
  } catch (const std::exception& error) {
    fail("{}{}", error.what(), cluster_.output_tails());
  }

 private:
  std::size_t backlog_size() const { return static_cast<std::size_t>(requests_) * per_request_; }

  void fill(Connection& connection) {
    Batch pushes({"RPUSH", moving_.key, moving_.ledger.blank()}, per_request_);
    for (int request = 0; request < requests_; ++request) {
      for (int i = 0; i < per_request_; ++i) moving_.ledger.issue(pushes.word(i, 2));
      connection.send(pushes);
      for (int i = 0; i < per_request_; ++i) connection.wait_for_reply().integer();
    }
  }

  // Only the backlog has a known order, since the clients' pushes race each other.
  void drain() {
    Connection connection(loop_, target_.await_leader().port);
    std::size_t next = moving_.ledger.redeemed();
    for (int request = 0; request < requests_; ++request) {
      Reply& reply = connection.call({"LPOP", moving_.key, std::to_string(per_request_)}).expect_array(per_request_);
      for (int i = 0; i < per_request_; ++i, ++next) {
        const std::size_t sequence = moving_.ledger.redeem(reply.bulk());
        if (next < backlog_size() && sequence != next) fail("message {} came in the place of {}", sequence, next);
      }
    }
    connection.call({"LLEN", moving_.key}).expect_integer(0);
    moving_.ledger.expect_settled();
    other_.ledger.expect_settled();
  }

  Cluster cluster_;
  int per_request_;
  int requests_;
  BusyQueue moving_;
  BusyQueue other_;
  Group& source_;
  Group& target_;
  Loop loop_;
  std::deque<Connections> connections_;
  bool goes_on_ = true;
  std::vector<Task> clients_;
};

}  // namespace

void measure_move(const Options& options, const BacklogOptions& backlog) {
  std::vector<Row> rows{
      {"maxmemory", "List MB", "Spilled MB", "Usual ms", "Moving slot ms", "Other slot ms", "Took s", "MB/s"}};
  for (int round = 0; round < options.rounds; ++round) {
    for (const std::string& limit : backlog.memory_limits) {
      Row& row = rows.emplace_back(Row{limit});
      for (const double figure : MoveRun(options, backlog, limit).play()) row.push_back(fmt::format("{:.1f}", figure));
      fmt::print(stderr, "{}\n", fmt::join(row, " "));
    }
  }
  print_markdown(rows, 1);
}

}  // namespace millrace::bench
