// A worker fleet on a stream. The workers only read and acknowledge; the group's policy does the rest. One worker dies
// with a job in hand, and its lease runs out. One job can never succeed, and ends as a dead letter. The queue has a
// limit, so the producer waits for the workers instead of piling jobs up.

#include <chrono>
#include <future>
#include <optional>
#include <set>
#include <stop_token>
#include <thread>

#include "examples/client.h"

namespace millrace::examples {
namespace {

using namespace std::chrono_literals;
using Jobs = std::multiset<std::string>;

constexpr std::string_view group = "workers";
constexpr std::string_view poison = "resize-corrupt-file";
constexpr int good_jobs = 18;

struct Fleet {
  int port;
  std::string stream = unique_name("jobs");
  std::string dead = unique_name("dead");
};

/// Returns one entry as [id, [field, value]], be it new or a retry. It waits a moment if there is none.
std::optional<Reply> take(Client& client, const Fleet& fleet, const std::string& worker) {
  const Reply streams =
      client.call({"XREADGROUP", "GROUP", group, worker, "COUNT", "1", "BLOCK", "100", "STREAMS", fleet.stream, ">"});
  return streams.elements.empty() ? std::nullopt : std::optional{streams[0][1][0]};
}

Jobs work(const std::stop_token& stop, const Fleet& fleet, const std::string& name) {
  Client client(fleet.port);
  Jobs done;
  while (!stop.stop_requested()) {
    const auto entry = take(client, fleet, name);
    if (!entry) continue;
    const std::string& id = (*entry)[0].text;
    const std::string& job = (*entry)[1][1].text;
    std::this_thread::sleep_for(20ms);  // The work itself.
    if (job == poison) {
      fmt::print("{} fails {}\n", name, job);
      client.call({"XNACK", fleet.stream, group, "FAIL", "IDS", "1", id});
    } else if (client.call({"XACK", fleet.stream, group, id}).integer == 1) {
      // A worker that stalls past its lease shares its job with another. Only the first XACK returns 1.
      fmt::print("{} finishes {}\n", name, job);
      done.insert(job);
    }
  }
  return done;
}

void worker_fleet(int port) {
  const Fleet fleet{port};
  Client client(port);
  client.call({"XGROUP", "CREATE", fleet.stream, group, "$", "MKSTREAM"});
  client.call({"QPOLICY", fleet.stream, group, "LEASE", "500", "BACKOFF", "50", "1000", "MAXDELIVERIES", "3", "DEAD",
               fleet.dead});
  client.call({"QLIMIT", fleet.stream, "MAXLEN", "6", "WAIT", "5000", "DELACKED"});

  Jobs sent{"transcode-1"};
  client.call({"XADD", fleet.stream, "*", "job", *sent.begin()});
  require(take(client, fleet, "unlucky").has_value(), "no job arrived");
  fmt::print("a worker dies holding {}\n", *sent.begin());

  std::vector<std::future<Jobs>> workers;
  std::vector<std::jthread> threads;  // They are told to stop when they are destroyed.
  for (const char* name : {"worker-1", "worker-2", "worker-3"}) {
    std::packaged_task task{work};
    workers.push_back(task.get_future());
    threads.emplace_back(std::move(task), std::cref(fleet), name);
  }
  client.call({"XADD", fleet.stream, "*", "job", poison});
  while (sent.size() < good_jobs)
    client.call({"XADD", fleet.stream, "*", "job", *sent.insert(fmt::format("resize-{}", sent.size()))});

  // With DELACKED, the stream holds just the jobs that have not ended.
  for (int waits = 0; client.call({"XLEN", fleet.stream}).integer > 0; ++waits) {
    require(waits < 500, "some jobs never ended");
    std::this_thread::sleep_for(20ms);
  }
  threads.clear();
  Jobs done;
  for (auto& worker : workers) done.merge(worker.get());
  require(done == sent, "the jobs finished are not the jobs added");

  const Reply letters = client.call({"XRANGE", fleet.dead, "-", "+"});
  require(letters.elements.size() == 1 && letters[0][1][1].text == poison, "the bad job is not the one dead letter");
  client.call({"QLIMIT", fleet.stream, "OFF"});
  client.call({"DEL", fleet.stream, fleet.dead});
  fmt::print("All {} good jobs were acknowledged, each once, and {} is a dead letter.\n", sent.size(), poison);
}

}  // namespace
}  // namespace millrace::examples

int main(int argc, char** argv) { return millrace::examples::run(argc, argv, millrace::examples::worker_fleet); }
