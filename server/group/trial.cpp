#include "server/group/trial.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>

#include <deque>
#include <fstream>
#include <nlohmann/json.hpp>

#include "server/group/children.h"
#include "server/group/directory.h"
#include "server/group/layout.h"
#include "server/group/output.h"

namespace millrace::group {
namespace {

namespace fs = std::filesystem;
using Timer = std::chrono::steady_clock;

constexpr std::chrono::milliseconds time_between_first_looks{20};
constexpr std::chrono::milliseconds time_between_looks{200};
constexpr std::chrono::milliseconds patience_with_etcd{500};
constexpr std::chrono::seconds time_to_get_in_sync{20};
constexpr size_t log_lines_quoted = 5;
constexpr size_t etcd_child = 0;  // The nodes come after it.

fs::path find_etcd() {
  if (auto path = find_program("etcd")) return *std::move(path);
  throw std::runtime_error{"etcd is not on the PATH; on Debian and Ubuntu it is in the package etcd-server"};
}

Descriptor lock_folder(const fs::path& dir) {
  fs::create_directories(dir);
  Descriptor folder{::open(dir.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), "cannot open " + dir.native()};
  if (::flock(folder.number(), LOCK_EX | LOCK_NB) != 0) throw std::runtime_error{dir.native() + " is in use"};
  return folder;
}

// etcd takes each ETCD_ variable for a flag, and those that are set are meant for another etcd.
std::vector<Bytes> inherited_environment() {
  std::vector<Bytes> entries;
  for (const char* const* entry = environ; *entry != nullptr; ++entry) {
    const View text = *entry;
    if (!text.starts_with("ETCD_") || text.starts_with("ETCD_UNSUPPORTED_ARCH=")) entries.emplace_back(text);
  }
  return entries;
}

std::vector<Child> children_of(const Layout& layout, const fs::path& dir, const fs::path& etcd) {
  const std::vector<Bytes> environment = inherited_environment();
  const Bytes peer_url = fmt::format("http://127.0.0.1:{}", layout.etcd_peer_port);
  std::vector<Child> children{
      {"etcd",
       {etcd, "--name=try", "--data-dir=" + (dir / "etcd").native(), "--listen-client-urls=" + layout.etcd_url(),
        "--advertise-client-urls=" + layout.etcd_url(), "--listen-peer-urls=" + peer_url,
        "--initial-advertise-peer-urls=" + peer_url, "--initial-cluster=try=" + peer_url, "--heartbeat-interval=50",
        "--election-timeout=500", "--auto-compaction-retention=1"},
       environment,
       dir / "etcd.log"}};
  for (const Layout::Node& node : layout.nodes) {
    const Bytes name = fmt::format("node-{}", children.size());
    children.push_back({name,
                        {fs::canonical("/proc/self/exe"), "--group=" + node.group, "--etcd=" + layout.etcd_url(),
                         "--dir=" + (dir / name).native(), "--bind=127.0.0.1", fmt::format("--port={}", node.port),
                         "--announce-address=" + node.address(), fmt::format("--http-port={}", node.http_port)},
                        environment,
                        dir / (name + ".log")});
    if (!layout.cluster.empty()) children.back().command.push_back("--cluster=" + layout.cluster);
  }
  return children;
}

[[noreturn]] void fail_to_start(const Child& child, View how) {
  std::deque<Bytes> lines;
  std::ifstream log{child.log};
  for (Bytes line; std::getline(log, line);) {
    lines.push_back(line);
    if (lines.size() > log_lines_quoted) lines.pop_front();
  }
  for (const Bytes& line : lines) spdlog::error("{}: {}", child.name, line);
  throw std::runtime_error{fmt::format("{} {}; see {}", child.name, how, child.log.native())};
}

std::vector<std::vector<Bytes>> things_to_try(const Layout& layout) {
  const Layout::Node& first = layout.nodes.front();
  if (layout.cluster.empty()) {
    return {{fmt::format("export MILLRACE_GROUP={} MILLRACE_ETCD={}", first.group, layout.etcd_url())},
            {"millrace group status"},
            {"millrace group handover"},
            {fmt::format("redis-cli -p {} SENTINEL get-master-addr-by-name {}", first.port, first.group)}};
  }
  return {{fmt::format("export MILLRACE_CLUSTER={} MILLRACE_ETCD={}", layout.cluster, layout.etcd_url())},
          {fmt::format("redis-cli -c -p {} RPUSH {{mail}}:jobs hello", first.port)},
          {"millrace cluster status"},
          {layout.spares > 0 ? "millrace cluster rebalance" : "millrace cluster drain " + layout.groups.back()}};
}

class RunningTrial {
 public:
  RunningTrial(const server::Trial& trial, const fs::path& etcd)
      : dir_{fs::absolute(trial.dir).lexically_normal()},
        restart_delay_{trial.restart_seconds},
        layout_{Layout::settle(trial, ports_)},
        children_{children_of(layout_, dir_, etcd)} {
    fs::remove(roster_path());
    for (const Bytes& group : layout_.groups) {
      directories_.emplace_back(cluster::EtcdOptions{{layout_.etcd_url()}}, group, patience_with_etcd);
    }
  }
  ~RunningTrial() {
    std::error_code ignored;
    fs::remove(roster_path(), ignored);
  }

  void run(const std::function<void(const Layout&)>& prepare) {
    children_.start(etcd_child);
    if (!start_until([&] { return look().has_value(); })) return;
    for (size_t index = etcd_child + 1; index < children_.size(); ++index) children_.start(index);
    if (!start_until([&] { return look() == layout_.nodes.size(); })) return;
    prepare(layout_);
    write_roster();
    introduce();
    while (children_.rest(time_between_looks)) {
      restart_the_dead();
      const auto before = leaders_;
      look();
      for (const auto& [group, leader] : leaders_) {
        if (!before.contains(group) || before.at(group) != leader) say("{}", leader);
      }
    }
  }

 private:
  fs::path roster_path() const { return dir_ / "running.json"; }

  // A group that does not come together is left running, for the operator's commands.
  bool start_until(const std::function<bool()>& condition) {
    for (const Instant deadline = Timer::now() + time_to_get_in_sync; children_.rest(time_between_first_looks);) {
      if (const auto ending = children_.reap()) fail_to_start(children_[ending->index], ending->how);
      if (condition()) return true;
      if (Timer::now() < deadline) continue;
      if (!look()) fail_to_start(children_[etcd_child], "does not answer");
      spdlog::warn("not every node is in sync yet; `millrace group status` says why");
      return true;
    }
    return false;
  }

  /// Notes who leads, and counts the nodes that are in sync with a leader of this run. Nothing if etcd does not answer.
  std::optional<size_t> look() {
    size_t count = 0;
    for (Directory& directory : directories_) {
      cluster::GroupRecords records;
      try {
        records = directory.read();
      } catch (const cluster::etcd::Error&) {
        return std::nullopt;
      }
      // If the last run was killed, etcd still has what its nodes said of themselves.
      const uint32_t epoch = records.state ? records.state->epoch : 0;
      if (first_epochs_.try_emplace(directory.group(), epoch).first->second == epoch || !is_serving(records)) continue;
      leaders_[directory.group()] = fmt::format("{} leads the group {}, in epoch {}",
                                                cluster::address_of(records.state->leader), directory.group(), epoch);
      count += std::ranges::count_if(records.nodes, [&](const auto& node) {
        const bool is_up_to_date =
            node.first == records.state->leader || node.second.phase == cluster::Phase::following;
        return is_up_to_date && node.second.epoch == epoch && records.state->in_sync.contains(node.first);
      });
    }
    return count;
  }

  void restart_the_dead() {
    while (const auto ending = children_.reap()) {
      restarts_[ending->index] = Timer::now() + restart_delay_;
      write_roster();
      say("{} {}, and starts again in {} s", children_[ending->index].name, ending->how, restart_delay_.count());
    }
    for (size_t index = 0; index < children_.size(); ++index) {
      if (children_[index].pid != 0 || Timer::now() < restarts_[index]) continue;
      children_.start(index);
      write_roster();
      say("{} has started again, as process {}", children_[index].name, children_[index].pid);
    }
  }

  void write_roster() const {
    using nlohmann::json;
    const auto entry = [&](size_t index, json fields) {
      const Child& child = children_[index];
      fields.update(
          {{"pid", child.pid == 0 ? json{} : json(child.pid)}, {"dir", dir_ / child.name}, {"log", child.log}});
      return fields;
    };
    json roster{{"pid", ::getpid()}, {"etcd", entry(etcd_child, {{"url", layout_.etcd_url()}})}};
    if (!layout_.cluster.empty()) roster["cluster"] = layout_.cluster;
    for (size_t index = etcd_child; const Layout::Node& node : layout_.nodes) {
      roster["nodes"].push_back(entry(
          ++index,
          {{"group", node.group}, {"address", node.address()}, {"port", node.port}, {"http_port", node.http_port}}));
    }
    replace_file(roster_path(), roster.dump(2, ' ', false, json::error_handler_t::replace));
  }

  void introduce() const {
    std::vector<std::vector<Bytes>> rows{
        {"NAME", "GROUP", "ADDRESS", "PROCESS", "DASHBOARD"},
        {"etcd", "", layout_.etcd_url(), std::to_string(children_[etcd_child].pid), ""}};
    for (size_t index = etcd_child; const Layout::Node& node : layout_.nodes) {
      const Child& child = children_[++index];
      rows.push_back({child.name, node.group, node.address(), std::to_string(child.pid), node.dashboard()});
    }
    say("The data and the logs are in {}", dir_.native());
    say_table(rows);
    say("In another terminal:");
    say_table(things_to_try(layout_));
    say("Try kill -9 on the leader: whatever dies is started again after {} s. Ctrl-C stops everything.",
        restart_delay_.count());
    for (const auto& [group, leader] : leaders_) say("{}", leader);
  }

  fs::path dir_;
  std::chrono::seconds restart_delay_;
  Descriptor lock_ = lock_folder(dir_);
  ReservedPorts ports_;
  Layout layout_;
  Children children_;
  std::deque<Directory> directories_;
  std::map<Bytes, uint32_t> first_epochs_;
  std::map<Bytes, Bytes> leaders_;  // A sentence for each group.
  std::map<size_t, Instant> restarts_;
};

}  // namespace

void run_trial(const server::Trial& trial, const std::function<void(const Layout&)>& prepare) {
  RunningTrial{trial, find_etcd()}.run(prepare);
}

}  // namespace millrace::group
