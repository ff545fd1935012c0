#include <fmt/format.h>

#include <fstream>
#include <utility>

#include "benchmarks/compare/backlog/backlog.h"
#include "benchmarks/compare/failure.h"
#include "benchmarks/compare/ledger.h"
#include "benchmarks/compare/report.h"
#include "benchmarks/compare/server.h"

namespace millrace::bench {
namespace {

using namespace std::chrono_literals;

constexpr int jobs_per_request = 64;
constexpr int requests_per_disk_sample = 64;
constexpr std::string_view blank_job_key = "job:0000000000";

/// A number from one of the process's files under /proc that has `name: number` lines.
double process_figure(pid_t pid, std::string_view file, std::string_view name) {
  std::ifstream lines(fmt::format("/proc/{}/{}", pid, file));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(name)) return std::stod(line.substr(name.size() + 1));
  }
  fail("/proc/{}/{} has no {}", pid, file, name);
}

void name_job(std::span<char> key, int number) { fmt::format_to(key.begin(), "job:{:010}", number); }

class SpillRun {
 public:
  SpillRun(const Options& options, const BacklogOptions& backlog, const std::string& limit)
      : server_({options.millrace, "--appendfsync", options.appendfsync, "--maxmemory", limit}, options.dir),
        requests_(backlog.messages() / 3 / jobs_per_request),
        list_(backlog.message_size),
        stream_(backlog.message_size),
        hashes_(backlog.message_size) {}

  /// The figures, each with its name.
  std::vector<std::pair<std::string, std::string>> play() try {
    connect();
    connection_->call({"XGROUP", "CREATE", "stream", "workers", "$", "MKSTREAM"}).status();
    connection_->call({"QLIMIT", "stream", "DELACKED"}).status();
    note_rate("Filling, messages/s", 3, [&](int first) { add(first); });
    note_megabytes("Most disk used while filling", most_disk_);
    compact();
    restart();
    note_rate("Draining the list, messages/s", 1, [&](int first) { pop(first); });
    note_rate("Draining the stream, messages/s", 1, [&](int first) { read_and_acknowledge(first); });
    note_rate("Draining the hashes, messages/s", 1, [&](int first) { get_and_delete(first); });
    for (const Ledger* ledger : {&list_, &stream_, &hashes_}) ledger->expect_settled();
    connection_->call({"DBSIZE"}).expect_integer(1);
    note_megabytes("Peak RSS", std::max(peak_memory_, peak_memory()));
    note_megabytes("Most disk used", most_disk_);
    loop_.run_for(5s);
    note_megabytes("Disk used 5 s after draining", server_.disk_used());
    return figures_;
  } catch (const std::exception& error) {
    fail("{}{}", error.what(), server_.output_tail());
  }

 private:
  void connect() {
    server_.wait_until_listening();
    connection_.emplace(loop_, server_.port());
    connection_->call({"PING"}).status();
  }
  double peak_memory() const { return process_figure(server_.pid(), "status", "VmHWM") * 1024; }
  void note_megabytes(const std::string& name, double bytes) {
    figures_.emplace_back(name + ", MB", fmt::format("{:.0f}", bytes / 1e6));
  }

  void note_rate(const std::string& name, int messages_per_job, const std::function<void(int first)>& request) {
    const auto start = Clock::now();
    for (int i = 0; i < requests_; ++i) {
      request(i * jobs_per_request);
      if (i % requests_per_disk_sample == 0) most_disk_ = std::max(most_disk_, server_.disk_used());
    }
    const double rate = requests_ * jobs_per_request * messages_per_job / Seconds(Clock::now() - start).count();
    fmt::print(stderr, "{}: {:.0f}\n", name, rate);
    figures_.emplace_back(name, fmt::format("{:.0f}", rate));
  }

  void add(int first) {
    for (int i = 0; i < jobs_per_request; ++i) {
      list_.issue(pushes_.word(i, 2));
      stream_.issue(additions_.word(i, 4));
      name_job(sets_.word(i, 1), first + i);
      hashes_.issue(sets_.word(i, 3));
    }
    for (const Batch* batch : {&pushes_, &additions_, &sets_}) connection_->send(*batch);
    for (int i = 0; i < 3 * jobs_per_request; ++i) connection_->wait_for_reply();
  }

  void compact() {
    const auto await_end = [&] {
      while (info_field(*connection_, "persistence", "aof_rewrite_in_progress") == "1") loop_.run_for(10ms);
    };
    await_end();
    const double written = process_figure(server_.pid(), "io", "wchar");
    connection_->call({"BGREWRITEAOF"}).status();
    await_end();
    note_megabytes("Written by one more compaction", process_figure(server_.pid(), "io", "wchar") - written);
    // The restart is to have a tail of log to replay.
    for (int i = 0; i < requests_per_disk_sample; ++i) add(requests_++ * jobs_per_request);
  }

  void restart() {
    peak_memory_ = peak_memory();
    connection_.reset();
    const auto start = Clock::now();
    server_.kill_and_restart();
    connect();
    figures_.emplace_back("Restart after kill -9, s", fmt::format("{:.2f}", Seconds(Clock::now() - start).count()));
    note_megabytes("Read by the restart", process_figure(server_.pid(), "io", "rchar"));
  }

  static void take_in_order(Ledger& ledger, std::string_view message, int number) {
    if (std::cmp_not_equal(ledger.redeem(message), number)) fail("message {} is out of order", number);
  }

  void pop(int first) {
    connection_->send(pops_);
    for (int i = 0; i < jobs_per_request; ++i) take_in_order(list_, connection_->wait_for_reply().bulk(), first + i);
  }

  void read_and_acknowledge(int first) {
    const auto count = std::to_string(jobs_per_request);
    Reply& reply =
        connection_->call({"XREADGROUP", "GROUP", "workers", "one", "COUNT", count, "STREAMS", "stream", ">"});
    reply.expect_array(1).expect_array(2).expect_bulk("stream").expect_array(jobs_per_request);
    std::string ack = encode_prefix({"XACK", "stream", "workers"}, 3 + jobs_per_request);
    for (int i = 0; i < jobs_per_request; ++i) {
      append_word(ack, reply.expect_array(2).bulk());
      take_in_order(stream_, reply.expect_array(2).expect_bulk("job").bulk(), first + i);
    }
    connection_->send(ack);
    connection_->wait_for_reply().expect_integer(jobs_per_request);
  }

  void get_and_delete(int first) {
    for (int i = 0; i < jobs_per_request; ++i) name_job(takes_.word(i, 1), first + i);
    connection_->send(takes_);
    for (int i = 0; i < jobs_per_request; ++i) {
      take_in_order(hashes_, connection_->wait_for_reply().expect_array(1).bulk(), first + i);
    }
  }

  ServerProcess server_;
  int requests_;
  Ledger list_;
  Ledger stream_;
  Ledger hashes_;
  Batch pushes_{{"RPUSH", "list", list_.blank()}, jobs_per_request};
  Batch additions_{{"XADD", "stream", "*", "job", stream_.blank()}, jobs_per_request};
  Batch sets_{{"HSET", blank_job_key, "data", hashes_.blank()}, jobs_per_request};
  Batch pops_{{"LPOP", "list"}, jobs_per_request};
  Batch takes_{{"HGETDEL", blank_job_key, "FIELDS", "1", "data"}, jobs_per_request};
  Loop loop_;
  std::optional<Connection> connection_;
  double peak_memory_ = 0;
  double most_disk_ = 0;
  std::vector<std::pair<std::string, std::string>> figures_;
};

}  // namespace

void measure_spill(const Options& options, const BacklogOptions& backlog) {
  std::vector<Row> rows{{fmt::format("{:g} GB in messages of {} bytes", backlog.gigabytes, backlog.message_size)}};
  for (const std::string& limit : backlog.memory_limits) {
    rows.front().push_back("maxmemory " + limit);
    const auto figures = SpillRun(options, backlog, limit).play();
    for (std::size_t i = 0; i < figures.size(); ++i) {
      if (rows.size() == i + 1) rows.push_back({figures[i].first});
      rows[i + 1].push_back(figures[i].second);
    }
  }
  print_markdown(rows, 1);
}

}  // namespace millrace::bench
