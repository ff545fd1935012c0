#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <fstream>

#include "broker/access/users.h"
#include "broker/builtin/redis_version.h"
#include "broker/store/page_pool.h"
#include "server/admin/commands.h"
#include "server/admin/report.h"
#include "server/admin/standing.h"
#include "server/broker.h"
#include "server/config/values.h"

namespace millrace::server {
namespace {

void describe_server(Broker& broker, Report& report) {
  using namespace std::chrono;
  utsname system{};
  uname(&system);
  report.add("redis_version", redis_version);
  report.add("millrace_version", MILLRACE_VERSION);
  report.add("redis_mode", broker.engine().is_in_cluster() ? "cluster" : "standalone");
  report.add("os", fmt::format("{} {} {}", system.sysname, system.release, system.machine));
  report.add("arch_bits", sizeof(void*) * CHAR_BIT);
  report.add("process_id", getpid());
  report.add("tcp_port", broker.settings().port.value_or(broker.settings().tls_port.value_or(0)));
  report.add("server_time_usec", floor<microseconds>(broker.engine().clock().wall()).count());
  report.add("uptime_in_seconds", floor<seconds>(broker.uptime()).count());
  report.add("uptime_in_days", floor<days>(broker.uptime()).count());
}

void describe_clients(Broker& broker, Report& report) {
  const auto& sessions = broker.engine().sessions();
  report.add("connected_clients", sessions.size());
  report.add("maxclients", broker.settings().maxclients);
  report.add("blocked_clients", broker.engine().blocked_sessions());
  report.add("pubsub_clients",
             std::ranges::count_if(sessions, [](const auto& entry) { return entry.second->is_subscribed(); }));
  report.add("watching_clients",
             std::ranges::count_if(sessions, [](const auto& entry) { return entry.second->watched != nullptr; }));
  const BlockingStats blocking = broker.engine().blocking_stats();
  report.add("total_blocking_keys", blocking.keys);
  report.add("total_blocking_keys_on_nokey", blocking.keys_that_wake_if_gone);
}

/// The kernel's counts, in bytes. Unlike the allocator's, they are always kept and cost the same at any size.
struct ProcessMemory {
  size_t resident = 0;
  size_t peak_resident = 0;
  size_t own = 0;  // Without the program's code and other mapped files.

  static ProcessMemory measure() {
    ProcessMemory memory;
    std::ifstream status{"/proc/self/status"};
    for (std::string line; std::getline(status, line);) {
      const auto bytes = [&] { return std::stoull(line.substr(line.find(':') + 1)) * kib; };
      if (line.starts_with("VmRSS:")) memory.resident = bytes();
      if (line.starts_with("VmHWM:")) memory.peak_resident = bytes();
      if (line.starts_with("RssAnon:") || line.starts_with("VmSwap:")) memory.own += bytes();
    }
    return memory;
  }
};

void describe_memory(Broker& broker, Report& report) {
  if (const auto memory = ProcessMemory::measure(); memory.own > 0) {
    report.add_size("used_memory", memory.own);
    report.add_size("used_memory_rss", memory.resident);
    report.add_size("used_memory_peak", std::max(memory.peak_resident, memory.own));
    report.add("mem_fragmentation_ratio",
               fmt::format("{:.2f}", static_cast<double>(memory.resident) / static_cast<double>(memory.own)));
  }
  report.add_size("total_system_memory", sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  const scripting::Usage lua = broker.scripting().usage();
  report.add_size("used_memory_lua", lua.script_memory);
  report.add("used_memory_vm_functions", lua.function_memory);
  report.add("number_of_cached_scripts", lua.cached_scripts);
  report.add("number_of_functions", lua.functions);
  report.add("number_of_libraries", lua.libraries);
  const PagePool& pages = PagePool::of_thread();
  report.add_size("used_memory_pages", pages.resident_bytes());
  report.add_size("spilled_bytes", pages.spilled_bytes());
  report.add("spill_reads", pages.fetches());
  report.add_size("maxmemory", broker.settings().maxmemory);
  report.add("maxmemory_policy", eviction_policies().print(broker.settings().maxmemory_policy));
  report.add_flag("memory_short", broker.has_storage() && broker.storage().is_out_of_memory());
}

void describe_persistence(Broker& broker, Report& report) {
  report.add_flag("loading", is_loading(broker));
  report.add_flag("async_loading", false);
  report.add_flag("aof_enabled", broker.settings().appendonly);
  report.add_flag("acl_unsaved_changes", broker.user_store().has_unsaved_changes());
  if (!broker.has_storage()) return;
  const persistence::StorageStatus status = broker.storage().status();
  report.add("rdb_changes_since_last_save", status.changes_since_save);
  report.add_flag("rdb_bgsave_in_progress", status.saving);
  report.add("rdb_last_save_time", status.last_save_time / 1000);
  report.add("rdb_last_bgsave_status", status.last_compaction_failed ? "err" : "ok");
  report.add("rdb_saves", status.saves);
  report.add_flag("aof_rewrite_in_progress", status.compacting);
  report.add_flag("aof_rewrite_scheduled", false);
  report.add("aof_rewrites", status.compactions);
  report.add("aof_last_bgrewrite_status", status.last_compaction_failed ? "err" : "ok");
  // The broker outlives no other failure to write.
  report.add("aof_last_write_status", broker.storage().is_out_of_disk() ? "err" : "ok");
  report.add_flag("disk_short", broker.storage().is_out_of_disk());
  report.add_size("disk_reserve", broker.storage().reserve_size());
  report.add("aof_current_size", status.snapshot_size + status.log_size);
  report.add("aof_base_size", status.snapshot_size);
  report.add("log_position", status.position);
  report.add_size("history_size", status.history_size);
  report.add("history_earliest_position", status.earliest_position);
  report.add("history_earliest_time", status.earliest_time);
}

void describe_stats(Broker& broker, Report& report) {
  const EngineStats& engine = broker.engine().stats();
  const KeyspaceStats& keyspace = broker.engine().keyspace().stats();
  const pubsub::Stats pubsub = broker.pubsub().stats();
  report.add("total_connections_received", engine.connections);
  report.add("total_commands_processed", engine.commands);
  report.add("total_net_input_bytes", engine.bytes_in);
  report.add("total_net_output_bytes", engine.bytes_out);
  report.add("rejected_connections", engine.rejected_connections);
  report.add("expired_keys", keyspace.expired_keys);
  report.add("evicted_keys", keyspace.evicted_keys);
  report.add("shortage_refusals", engine.shortage_refusals);
  report.add("keyspace_hits", keyspace.hits);
  report.add("keyspace_misses", keyspace.misses);
  report.add("pubsub_channels", pubsub.channels);
  report.add("pubsub_patterns", pubsub.patterns);
  report.add("pubsubshard_channels", pubsub.shard_channels);
  report.add("total_error_replies", engine.errors);
  report.add("client_output_buffer_limit_disconnections", pubsub.dropped_subscribers);
  report.add("http_refusals", engine.http_refusals);
  const auto [commands, keys, channels, logins] = broker.engine().users().log().totals;
  report.add("acl_access_denied_auth", logins);
  report.add("acl_access_denied_cmd", commands);
  report.add("acl_access_denied_key", keys);
  report.add("acl_access_denied_channel", channels);
}

void describe_cpu(Broker& /*broker*/, Report& report) {
  const auto seconds = [](timeval time) { return fmt::format("{}.{:06}", time.tv_sec, time.tv_usec); };
  for (const auto& [who, suffix] : {std::pair{RUSAGE_SELF, ""}, std::pair{RUSAGE_THREAD, "_main_thread"}}) {
    rusage usage{};
    getrusage(who, &usage);
    report.add(fmt::format("used_cpu_sys{}", suffix), seconds(usage.ru_stime));
    report.add(fmt::format("used_cpu_user{}", suffix), seconds(usage.ru_utime));
  }
}

void describe_commands(Broker& broker, Report& report) {
  for (const Command& command : broker.registry().commands()) {
    const CommandStats& stats = command.stats;
    if (stats.calls + stats.rejected + stats.failed == 0) continue;
    // Only some calls are timed, and their mean stands for all.
    const double mean = std::chrono::duration<double, std::micro>{stats.times.sum()}.count() /
                        static_cast<double>(std::max<uint64_t>(stats.times.count(), 1));
    report.add("cmdstat_" + command.id,
               fmt::format("calls={},usec={:.0f},usec_per_call={:.2f},rejected_calls={},failed_calls={}", stats.calls,
                           mean * static_cast<double>(stats.calls), mean, stats.rejected, stats.failed));
  }
}

void describe_latencies(Broker& broker, Report& report) {
  for (const Command& command : broker.registry().commands()) {
    const Histogram& times = command.stats.times;
    if (times.count() == 0) continue;
    const auto micros = [&](double fraction) {
      return std::chrono::duration<double, std::micro>{times.quantile(fraction)}.count();
    };
    report.add("latency_percentiles_usec_" + command.id,
               fmt::format("p50={:.3f},p99={:.3f},p99.9={:.3f}", micros(0.5), micros(0.99), micros(0.999)));
  }
}

void describe_errors(Broker& broker, Report& report) {
  for (const auto& [code, count] : broker.engine().stats().errors_by_code) {
    // A script can make up a code, which must not pass for more fields.
    Bytes name = "errorstat_" + code;
    std::ranges::replace_if(
        name, [](char letter) { return letter < '!' || letter > '~' || letter == ':' || letter == '#'; }, '_');
    report.add(name, fmt::format("count={}", count));
  }
}

void describe_queues(Broker& broker, Report& report) {
  Engine& engine = broker.engine();
  size_t limits = 0;
  for (int db = 0; db < database_count; ++db) limits += engine.keyspace().size(shadow_database(db));
  report.add("queue_limits", limits);
  report.add("parked_producers", engine.blocking_stats().producers);
  report.add("total_queue_refusals", engine.stats().queue_refusals);
  report.add("total_queue_overshoot", engine.stats().queue_overshoot);
}

void describe_cluster(Broker& broker, Report& report) {
  report.add_flag("cluster_enabled", broker.engine().is_in_cluster());
  if (broker.engine().is_in_cluster()) report.add("cluster_bytes_moved", broker.node().status().bytes_moved);
}

void describe_keyspace(Broker& broker, Report& report) {
  const Keyspace& keyspace = broker.engine().keyspace();
  for (int db = 0; db < database_count; ++db) {
    if (keyspace.size(db) == 0) continue;
    // Parsers expect avg_ttl, and take 0 to mean that there is no estimate.
    report.add(fmt::format("db{}", db),
               fmt::format("keys={},expires={},avg_ttl=0", keyspace.size(db), keyspace.expiring(db)));
  }
}

struct Section {
  View title;
  void (*describe)(Broker&, Report&);
  bool by_default = true;
};

constexpr std::array sections{
    Section{"Server", describe_server},     Section{"Clients", describe_clients},
    Section{"Memory", describe_memory},     Section{"Persistence", describe_persistence},
    Section{"Stats", describe_stats},       Section{"Replication", describe_replication},
    Section{"CPU", describe_cpu},           Section{"Commandstats", describe_commands, false},
    Section{"Errorstats", describe_errors}, Section{"Latencystats", describe_latencies, false},
    Section{"Cluster", describe_cluster},   Section{"Queues", describe_queues},
    Section{"Keyspace", describe_keyspace},
};

Report info(Broker& broker, std::optional<Words> names) {
  Report report;
  for (const Section& section : sections) {
    const auto selects = [&](View word) {
      const Bytes name = lower_case(word);
      return name == lower_case(section.title) || (name == "default" && section.by_default) || name == "all" ||
             name == "everything";
    };
    if (names ? std::ranges::none_of(*names, selects) : !section.by_default) continue;
    report.open_section(section.title);
    section.describe(broker, report);
  }
  return report;
}

}  // namespace

void declare_info(const Registry::Group& group, Broker& broker) {
  group.add<info>({"INFO", "[section [section ...]]",
                   "Reports on the server. The sections are server, clients, memory, persistence, stats, replication, "
                   "cpu, commandstats, errorstats, latencystats, cluster, queues and keyspace.",
                   Flags::dangerous},
                  &broker);
}

}  // namespace millrace::server
