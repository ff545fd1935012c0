#include "persistence/storage.h"

#include "persistence/compactor.h"
#include "persistence/reserve.h"
#include "persistence/shortage_log.h"

namespace millrace::persistence {
namespace {

constexpr size_t index_expansion = 8;
// How far consumers' bookkeeping may take memory past where producers were refused.
constexpr size_t reserved_share_of_memory = 10;
constexpr size_t least_reserved_memory = 8 * mib;

}  // namespace

struct Storage::Shortages {
  Shortages(Disk& disk, const Clock& clock)
      : folder{disk},
        memory{clock, "Memory is short: producers are refused until consumers have freed some, or maxmemory is raised",
               "Memory is no longer short"},
        space{clock, "The disk is full: producers are refused until consumers, or someone else, have freed space",
              "The disk is no longer full"},
        stall{clock, "The disk has no room for the log, even in the reserve: all replies wait until space is freed",
              "The log has room again"} {}

  Reserve::Folder folder;
  ShortageLog memory;
  ShortageLog space;
  ShortageLog stall;
};

Storage::Storage(Disk& disk, const Catalog& catalog, Keyspace& keyspace, const Clock& clock,
                 const StorageOptions& options, uint64_t seed)
    : space_at_start_{space_for(disk)},
      options_{fitted_to(space_at_start_, options)},
      shortages_{std::make_unique<Shortages>(disk, clock)} {
  Reserve::Folder& folder = shortages_->folder;
  Manifest manifest = Manifest::open(folder.for_log);
  extents_ = std::make_unique<ExtentStore>(disk, clock, options_, manifest);
  spiller_ = std::make_unique<Spiller>(folder.for_pages, *extents_, clock, options_);
  // The handles and keys will take several times the size of their index.
  if (spiller_->has_room_for(manifest.live_size() + index_expansion * manifest.index_size)) extents_->load_all();
  load_snapshot(disk, manifest, catalog, *extents_, keyspace, options_.on_progress);
  const LogEnd end = recover_log(folder.for_log, manifest, [&](View effects) {
    catalog.replay(effects, keyspace);
    Node::collect_garbage(SIZE_MAX);
    spiller_->maintain();
    options_.on_progress();
  });
  log_ = std::make_unique<LogWriter>(folder.for_log, clock, options_, end, seed);
  if (manifest.first_segment == 0) {
    manifest.first_segment = log_->segment();
    manifest.time = clock.unix_millis();
    manifest.write(folder.for_log);
  }
  compactor_ = std::make_unique<Compactor>(folder.for_pages, keyspace, *log_, *extents_, *spiller_, clock, options_,
                                           std::move(manifest));
  if (options.durability == Durability::snapshot_only) {
    folder.ballast.shrink_to(0);
    return;
  }
  reserve_ = std::make_unique<Reserve>(folder, *log_, *extents_, *compactor_, clock, options_);
  keyspace.log_to(&log_->effects());
}

Storage::~Storage() = default;

bool Storage::commit() { return log_->commit(); }

size_t Storage::bytes_to_sync() const { return log_->bytes_to_sync(); }

void Storage::start_commit(const std::function<void()>& wake) { log_->start_commit(wake); }

bool Storage::is_committing() { return log_->is_committing(); }

bool Storage::is_waiting_for_space() const { return log_->is_waiting_for_space(); }

Shortage Storage::shortage_for(size_t bytes) {
  const bool lacks_disk = reserve_ && (bytes == 0 ? reserve_->is_short() : !reserve_->has_room_for(bytes));
  if (!lacks_disk && !memory_at_shortage_) [[likely]]
    return {};
  return describe_shortage(lacks_disk);
}

Shortage Storage::describe_shortage(bool lacks_disk) {
  Shortage shortage;
  if (memory_at_shortage_ && is_out_of_memory()) {
    const size_t in_use = options_.memory_in_use();
    const size_t allowed = std::max(options_.max_memory / reserved_share_of_memory, least_reserved_memory);
    shortage = {Resource::memory, depth_of(in_use - std::min(in_use, *memory_at_shortage_), allowed)};
  }
  // Spilling fails on a full disk, so that is the cause to name if both are short.
  return lacks_disk ? Shortage{Resource::disk, std::max(shortage.depth, reserve_->depth())} : shortage;
}

bool Storage::holds_snapshot() const { return !compactor_->is_idle(); }

void Storage::maintain() {
  log_->maintain();
  spiller_->maintain();
  if (reserve_) reserve_->maintain();
  compactor_->maintain();
  extents_->maintain();

  if (!is_out_of_memory()) {
    memory_at_shortage_.reset();
  } else if (!memory_at_shortage_) {
    memory_at_shortage_ = options_.memory_in_use();
  }
  shortages_->memory.note(memory_at_shortage_.has_value());
  shortages_->space.note(is_out_of_disk());
  shortages_->stall.note(is_waiting_for_space() && compactor_->is_idle());
}

std::optional<Instant> Storage::next_maintenance() const {
  auto next = earliest(log_->next_maintenance(), compactor_->next_maintenance());
  if (reserve_) next = earliest(next, reserve_->next_maintenance());
  for (const ShortageLog* log : {&shortages_->memory, &shortages_->space, &shortages_->stall}) {
    next = earliest(next, log->next_maintenance());
  }
  return earliest(next, earliest(spiller_->next_maintenance(), extents_->next_maintenance()));
}

bool Storage::request_compaction() { return compactor_->request(); }

void Storage::set_max_memory(size_t bytes) { options_.max_memory = bytes; }

void Storage::set_retention(size_t compaction_floor, HistoryLimits history) {
  const StorageOptions fitted = fitted_to(space_at_start_, {.compaction_floor = compaction_floor, .history = history});
  options_.compaction_floor = fitted.compaction_floor;
  options_.history.time = fitted.history.time;
  options_.history.size = fitted.history.size;
}

bool Storage::is_out_of_memory() const { return spiller_->is_exhausted(); }

bool Storage::is_out_of_disk() const { return reserve_ && reserve_->is_short(); }

size_t Storage::reserve_size() const { return shortages_->folder.ballast.size(); }

StorageStatus Storage::status() const { return compactor_->status(); }

void Storage::shut_down() {
  log_->close();
  compactor_->cancel();
  if (options_.durability == Durability::snapshot_only) compactor_->run_now();
}

}  // namespace millrace::persistence
