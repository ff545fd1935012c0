#include "persistence/storage.h"

#include "persistence/compactor.h"

namespace millrace::persistence {
namespace {

constexpr size_t index_expansion = 8;

}  // namespace

Storage::Storage(Disk& disk, const Catalog& catalog, Keyspace& keyspace, const Clock& clock,
                 const StorageOptions& options, uint64_t seed)
    : options_{options} {
  Manifest manifest = Manifest::open(disk);
  extents_ = std::make_unique<ExtentStore>(disk, clock, options_, manifest);
  spiller_ = std::make_unique<Spiller>(disk, *extents_, clock, options_);
  // The handles and keys will take several times the size of their index.
  if (spiller_->has_room_for(manifest.live_size() + index_expansion * manifest.index_size)) extents_->load_all();
  load_snapshot(disk, manifest, catalog, *extents_, keyspace);
  const LogEnd end = recover_log(disk, manifest, [&](View effects) {
    catalog.replay(effects, keyspace);
    Node::collect_garbage(SIZE_MAX);
    spiller_->maintain();
  });
  log_ = std::make_unique<LogWriter>(disk, clock, options, end, seed);
  if (manifest.first_segment == 0) {
    manifest.first_segment = log_->segment();
    manifest.time = clock.unix_millis();
    manifest.write(disk);
  }
  compactor_ =
      std::make_unique<Compactor>(disk, keyspace, *log_, *extents_, *spiller_, clock, options, std::move(manifest));
  if (options.durability != Durability::snapshot_only) keyspace.log_to(&log_->effects());
}

Storage::~Storage() = default;

void Storage::commit() { log_->commit(); }

size_t Storage::bytes_to_sync() const { return log_->bytes_to_sync(); }

void Storage::start_commit(const std::function<void()>& wake) { log_->start_commit(wake); }

bool Storage::is_committing() { return log_->is_committing(); }

void Storage::maintain() {
  log_->maintain();
  spiller_->maintain();
  compactor_->maintain();
  extents_->maintain();
}

std::optional<Instant> Storage::next_maintenance() const {
  const auto next = earliest(log_->next_maintenance(), compactor_->next_maintenance());
  return earliest(next, earliest(spiller_->next_maintenance(), extents_->next_maintenance()));
}

bool Storage::request_compaction() { return compactor_->request(); }

void Storage::set_max_memory(size_t bytes) { options_.max_memory = bytes; }

bool Storage::is_out_of_memory() const { return spiller_->is_exhausted(); }

StorageStatus Storage::status() const { return compactor_->status(); }

void Storage::shut_down() {
  log_->close();
  compactor_->cancel();
  if (options_.durability == Durability::snapshot_only) compactor_->run_now();
}

}  // namespace millrace::persistence
