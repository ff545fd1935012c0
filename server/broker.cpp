#include "server/broker.h"

#include <spdlog/spdlog.h>

#include "broker/access/users.h"
#include "broker/bloom/bloom.h"
#include "broker/builtin/builtins.h"
#include "broker/diagnostics/diagnostics.h"
#include "broker/hashes/hashes.h"
#include "broker/keyspace/effects.h"
#include "broker/limits/limits.h"
#include "broker/sets/sets.h"
#include "broker/shortage/evictor.h"
#include "broker/strings/strings.h"
#include "persistence/format.h"
#include "persistence/rdb/commands.h"
#include "queues/queues.h"
#include "server/admin/admin.h"
#include "streams/streams.h"

namespace millrace::server {
namespace {

EngineOptions engine_options(const Settings& settings) {
  return {
      .limits = {.max_word_size = settings.proto_max_bulk_len, .max_request_size = settings.client_query_buffer_limit},
      .client_memory = settings.maxmemory == 0 ? SIZE_MAX / 2 : std::max(settings.maxmemory / 4, 32 * mib)};
}

diagnostics::Options diagnostics_options(const Settings& settings) {
  constexpr size_t longest = size_t{1} << 40;  // More would overflow. A negative threshold turns into more.
  const auto slow = static_cast<size_t>(settings.slowlog_log_slower_than);
  const size_t spike = settings.latency_monitor_threshold;
  return {.slow_threshold = slow > longest ? Duration::max() : std::chrono::microseconds{slow},
          .latency_threshold = spike == 0 || spike > longest ? Duration::max() : std::chrono::milliseconds{spike},
          .slow_log_size = settings.slowlog_max_len,
          .monitor_output_limit = settings.pubsub_output_limit};
}

std::chrono::milliseconds script_time_limit(const Settings& settings) {
  return std::chrono::milliseconds{std::min<size_t>(settings.busy_reply_threshold, INT64_MAX)};
}

persistence::Durability durability(const Settings& settings) {
  using enum persistence::Durability;
  if (!settings.appendonly) return snapshot_only;
  if (settings.appendfsync == AppendFsync::always) return synced;
  return settings.appendfsync == AppendFsync::everysec ? every_second : kernel;
}

persistence::HistoryLimits history_limits(const Settings& settings) {
  if (!settings.appendonly) return {};
  return {static_cast<Millis>(settings.history_seconds) * 1000, settings.history_size};
}

void warn_of_other_databases(const Keyspace& keyspace) {
  for (int db = 1; db < database_count; ++db) {
    if (keyspace.size(db) == 0) continue;
    spdlog::warn(
        "Database {} has {} keys, which a cluster keeps but does not serve. To read them, start a broker with "
        "--replicaof and this node's address, and SELECT {} there",
        db, keyspace.size(db), db);
  }
}

}  // namespace

void set_log_level(LogLevel level) {
  constexpr std::array levels{spdlog::level::trace, spdlog::level::debug, spdlog::level::info, spdlog::level::warn};
  spdlog::set_level(levels.at(static_cast<size_t>(level)));
}

Broker::Broker(Settings settings, Environment environment)
    : settings_{std::move(settings)},
      environment_{std::move(environment)},
      random_{environment_.entropy()},
      engine_{registry_, environment_.clock, random_, engine_options(settings_)},
      scripting_{registry_,
                 engine_,
                 {.time = [this] { return script_time_limit(settings_); }, .is_logged = settings_.appendonly}} {
  keys_have_slots = !settings_.cluster.empty();
  registry_.add_key_effects<DropKey, RenameKey, ClearDatabase, SetExpiry>();
  register_builtins(registry_);
  limits::register_limits(registry_);
  strings::register_strings(registry_);
  bloom::register_bloom(registry_);
  hashes::register_hashes(registry_, engine_);
  sets::register_sets(registry_);
  rdb::register_commands(registry_);
  queues::register_queues(registry_);
  pubsub_.register_commands(registry_);
  streams::register_streams(registry_, engine_);
  register_admin(registry_, *this);
  user_store_.load(settings_);
}

void Broker::open(persistence::Disk& disk) {
  disk_ = &disk;
  resolve_automatic_settings();
  node_.start(disk, {.address = settings_.announce_address,
                     .group = settings_.group,
                     .cluster = settings_.cluster,
                     .replicaof = settings_.replicaof,
                     .has_log = settings_.appendonly,
                     .dialer = environment_.dialer,
                     .coordinator = environment_.coordinator});
}

void Broker::open_data() {
  persistence::StorageOptions options = environment_.storage;
  options.max_memory = settings_.maxmemory;
  options.memory_in_use = [this] { return memory_in_use(); };
  options.durability = durability(settings_);
  options.compaction_floor = settings_.auto_aof_rewrite_min_size;
  options.history = history_limits(settings_);
  options.on_progress = [this] { node_.note_loading(); };
  try {
    storage_.emplace(*disk_, registry_, engine_.keyspace(), environment_.clock, options, environment_.entropy());
  } catch (...) {
    engine_.keyspace().reset();
    throw;
  }
  engine_.commit_to(&*storage_);
  apply_live_settings();  // Only now, since recovery has no events.
  delay_.start();
  scripting_.start();
  if (keys_have_slots) warn_of_other_databases(engine_.keyspace());
}

void Broker::close_data() {
  storage().shut_down();
  engine_.commit_to(nullptr);
  engine_.keyspace().log_to(nullptr);
  storage_.reset();
  engine_.keyspace().reset();
}

void Broker::shut_down() {
  node_.stop();
  if (storage_) storage_->shut_down();
}

persistence::Storage& Broker::storage() {
  if (!storage_) refuse("LOADING Millrace is loading the dataset in memory");
  return *storage_;
}

void Broker::on_demotion() { streams::forget_leases(engine_.keyspace()); }

cluster::Login Broker::login() const {
  return {settings_.masteruser, settings_.masterauth.empty() ? settings_.requirepass : settings_.masterauth};
}

void Broker::reconfigure(Settings settings) {
  if (settings.requirepass != settings_.requirepass) user_store_.set_default_password(settings.requirepass);
  if (settings.loglevel != settings_.loglevel) set_log_level(settings.loglevel);
  settings_ = std::move(settings);
  resolve_automatic_settings();
  apply_live_settings();
}

// The other half is for the kernel's cache of spilled pages, for sockets, and for whatever else runs there.
void Broker::resolve_automatic_settings() {
  if (settings_.maxmemory == Settings::automatic) settings_.maxmemory = environment_.memory_size / 2;
}

size_t Broker::memory_in_use() const {
  const scripting::Usage lua = scripting_.usage();
  return environment_.heap_in_use() + lua.script_memory + lua.function_memory;
}

void Broker::apply_live_settings() {
  if (storage_) {
    storage_->set_max_memory(settings_.maxmemory);
    storage_->set_retention(settings_.auto_aof_rewrite_min_size, history_limits(settings_));
  }
  engine_.evictor().configure(settings_.maxmemory_policy, settings_.maxmemory, [this] { return memory_in_use(); });
  engine_.set_options(engine_options(settings_));
  engine_.diagnostics().configure(diagnostics_options(settings_));
  engine_.users().log().set_max_size(settings_.acllog_max_len);
  pubsub_.limit_output(settings_.pubsub_output_limit);
  pubsub_.publish_events(settings_.notify_keyspace_events);
}

void Broker::reset_stats() {
  engine_.stats() = {};
  engine_.users().log().totals = {};
  KeyspaceStats& keyspace = engine_.keyspace().stats();
  keyspace = {.effects = keyspace.effects};
  for (const Command& command : registry_.commands()) command.stats = {};
  pubsub_.reset_stats();
}

}  // namespace millrace::server
