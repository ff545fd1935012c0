#include "server/web/figures.h"

#include "broker/store/page_pool.h"
#include "server/broker.h"

namespace millrace::web {

Figures Figures::read(server::Broker& broker) {
  Engine& engine = broker.engine();
  const EngineStats& stats = engine.stats();
  const KeyspaceStats& keyspace = engine.keyspace().stats();
  const PagePool& pages = PagePool::of_thread();
  const pubsub::Stats pubsub = broker.pubsub().stats();
  size_t keys = 0;
  for (int db = 0; db < database_count; ++db) keys += engine.keyspace().size(db);

  Figures figures{.commit_times = stats.commit_times};
  const auto add = [&](View name, View help, auto value) {
    figures.numbers.push_back({name, help, static_cast<double>(value)});
  };
  add("uptime_seconds", "Time since the broker started.", in_seconds(broker.uptime()));
  add("commands_total", "Commands that were run.", stats.commands);
  add("errors_total", "Error replies.", stats.errors);
  add("received_bytes_total", "Bytes read from clients.", stats.bytes_in);
  add("sent_bytes_total", "Bytes sent to clients.", stats.bytes_out);

  add("clients", "Clients that are connected.", engine.sessions().size());
  add("max_clients", "The most clients that may be connected.", broker.settings().maxclients);
  add("blocked_clients", "Clients that wait for a message, for room or for a pause to end.", engine.blocked_sessions());
  add("connections_total", "Connections that were accepted.", stats.connections);
  add("rejected_connections_total", "Connections that were refused for maxclients.", stats.rejected_connections);

  add("keys", "Keys in all databases.", keys);
  add("expired_keys_total", "Keys that expired.", keyspace.expired_keys);
  add("evicted_keys_total", "Keys that were evicted.", keyspace.evicted_keys);
  add("limit_refusals_total", "Writes that were refused by a queue's limit.", stats.queue_refusals);
  add("limit_overshoot_total", "Writes that were let past a queue's limit.", stats.queue_overshoot);

  add("channels", "Channels and shard channels that have subscribers.", pubsub.channels + pubsub.shard_channels);
  add("patterns", "Patterns that have subscribers.", pubsub.patterns);
  add("dropped_subscribers_total", "Subscribers that were dropped for falling behind.", pubsub.dropped_subscribers);

  add("memory_bytes", "Memory in use, as maxmemory counts it.", broker.memory_in_use());
  add("max_memory_bytes", "The maxmemory setting; 0 is no limit.", broker.settings().maxmemory);
  add("page_memory_bytes", "Memory that holds data which can spill.", pages.resident_bytes());
  add("spilled_bytes", "Data that is only on disk.", pages.spilled_bytes());
  add("spill_reads_total", "Spilled pages that were read back.", pages.fetches());

  if (!broker.has_storage()) return figures;
  const persistence::Storage& storage = broker.storage();
  const persistence::StorageStatus disk = storage.status();
  add("log_bytes", "The log since the last snapshot.", disk.log_size);
  add("snapshot_bytes", "The last snapshot.", disk.snapshot_size);
  add("extent_bytes", "The files that hold the pages of the snapshot and spilled ones.", disk.extents_size);
  add("history_bytes", "What is kept for restoring an earlier state.", disk.history_size);
  add("disk_reserve_bytes", "Disk space that is held for consumers and the next snapshot.", storage.reserve_size());
  add("compactions_total", "Compactions that have ended.", disk.compactions);
  add("compacting", "1 while a compaction runs.", disk.compacting);
  add("last_compaction_failed", "1 if the last compaction failed.", disk.last_compaction_failed);

  add("memory_short", "1 while producers are refused for lack of memory.", storage.is_out_of_memory());
  add("disk_short", "1 while producers are refused for lack of disk space.", storage.is_out_of_disk());
  add("shortage_refusals_total", "Writes that were refused for lack of memory or disk space.", stats.shortage_refusals);
  return figures;
}

std::vector<Duration> bucket_ends() {
  constexpr int doublings = 24;
  std::vector<Duration> ends;
  for (int i = 0; i <= doublings; ++i) ends.emplace_back(std::chrono::microseconds{int64_t{1} << i});
  return ends;
}

}  // namespace millrace::web
