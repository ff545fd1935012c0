#include "cluster/replication/local_copy.h"

#include <spdlog/spdlog.h>

#include "broker/base/hash.h"
#include "persistence/compactor.h"
#include "persistence/log_cursor.h"

namespace millrace::cluster {
namespace {

constexpr std::chrono::milliseconds longest_counted_pause{250};
constexpr size_t most_mended_tears = 256;

}  // namespace

LocalCopy::LocalCopy(Engine& engine, Host& host, persistence::Disk& disk)
    : engine_{engine}, host_{host}, disk_{disk}, clock_read_at_{engine.clock().monotonic()}, now_{clock_read_at_} {
  const std::optional<Identity> stored = Identity::read(disk);
  has_identity_ = stored.has_value();
  identity_ = stored.value_or(Identity{});
  if (has_identity_) persistence::IncomingSnapshot::remove_remains(disk);
}

void LocalCopy::read_clock() {
  const Instant time = engine_.clock().monotonic();
  now_ += std::min<Duration>(time - std::exchange(clock_read_at_, time), longest_counted_pause);
}

Bytes LocalCopy::new_folder_id() const {
  const uint64_t high = engine_.random()();
  const uint64_t low = engine_.random()();
  return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}", high >> 32, (high >> 16) & 0xffff, high & 0xfff,
                     0x8000 | (low >> 50), low & 0xffff'ffff'ffff);
}

void LocalCopy::edit_identity(absl::FunctionRef<void(Identity&)> edit) {
  Identity edited = identity_;
  if (!has_identity_) edited.folder_id = new_folder_id();
  edit(edited);
  if (edited == identity_) return;
  edited.write(disk_);
  identity_ = std::move(edited);
  has_identity_ = true;
}

void LocalCopy::distrust() {
  if (!has_identity_) return;
  try {
    try {
      edit_identity([&](Identity& identity) {
        identity.folder_id = new_folder_id();
        identity.is_trusted = false;
      });
    } catch (const persistence::DiskError&) {
      Identity::remove(disk_);
    }
  } catch (const persistence::DiskError& error) {
    spdlog::critical("Empty the data folder before this node starts again. It cannot be marked: {}", error.what());
  }
}

void LocalCopy::open() {
  if (identity_.is_replacing) {
    persistence::remove_data(disk_);
    edit_identity([](Identity& identity) { identity.is_replacing = false; });
  }
  try {
    host_.open_data();
  } catch (const persistence::OtherFormat&) {
    throw;
  } catch (const persistence::DamagedFolder& error) {
    distrust();
    if (!identity_.is_copy && identity_.group.empty()) throw;
    spdlog::error("{}. The files stay as they are until a leader has sent all its data", error.fault());
    return;
  }
  // A backup has the epochs of its original, but no identity.
  if (!has_identity_) identity_.is_trusted = epochs_in(engine_.keyspace()).empty();
  is_torn_ = has_identity_ && !std::ranges::includes(identity_.mended_tears, tears());
  committed_ = std::max(std::min(committed_, horizon()), storage().compactor().snapshot_position());
}

bool LocalCopy::close() {
  if (!engine_.drop_uncommitted()) return false;
  engine_.set_service({Service::Level::none, "LOADING Millrace is loading the dataset in memory"});
  if (is_open()) host_.close_data();
  return true;
}

void LocalCopy::note_committed(uint64_t position) {
  committed_ = std::max(committed_, std::min(position, horizon()));
  if (is_open()) storage().compactor().set_committed(committed_);
}

uint32_t LocalCopy::last_epoch() const {
  const Epochs& epochs = epochs_in(engine_.keyspace());
  return epochs.empty() ? 0 : epochs.back().number;
}

bool LocalCopy::has_keys() const {
  for (int db = 0; db < log_database; ++db) {
    if (engine_.keyspace().size(db) > 0) return true;
  }
  return false;
}

std::vector<uint64_t> LocalCopy::tears() const {
  std::vector<uint64_t> hashes;
  for (const Bytes& name : disk_.list()) {
    if (name.starts_with(persistence::torn_prefix)) hashes.push_back(hash_bytes(name, 0));
  }
  std::ranges::sort(hashes);
  return hashes;
}

void LocalCopy::mend() {
  edit_identity([&](Identity& identity) {
    identity.mended_tears = tears();
    identity.mended_tears.resize(std::min(identity.mended_tears.size(), most_mended_tears));
  });
  is_torn_ = false;
}

bool LocalCopy::lead(Epoch epoch, persistence::LogWriter::Tap tap) {
  if (!storage().commit()) return false;
  log().lead(epoch.number, std::move(tap));
  epoch.first_position = horizon() + 1;
  // The record must be logged, though clients may have to wait until it is committed.
  const Service service = engine_.service();
  engine_.set_service({});
  begin_epoch(engine_.keyspace(), {epoch, !identity_.is_trusted});
  engine_.set_service(service);
  log().sync();
  if (!log().is_synced()) return true;
  edit_identity([](Identity& identity) {
    identity.is_trusted = true;
    identity.is_copy = false;
  });
  mend();
  return true;
}

bool LocalCopy::follow() {
  if (!engine_.drop_uncommitted()) return false;
  if (is_open()) log().follow();
  note_committed(0);
  return true;
}

void LocalCopy::apply(View effects) {
  try {
    if (engine_.registry().replay(effects, engine_.keyspace())) host_.on_library_change();
  } catch (const persistence::DamagedFolder&) {
    throw;
  } catch (const persistence::DiskError&) {
    throw;
  } catch (const std::runtime_error& error) {
    // Half of it is applied, and so the process must end.
    throw std::runtime_error{
        fmt::format("another node's write cannot be applied: {}. Is that node of a later version?", error.what())};
  }
}

void LocalCopy::append(const persistence::BatchHeader& header, View effects) {
  storage().shortage_for(effects.size());  // It cannot be refused, but the disk's reserve must grow with it.
  apply(effects);
  log().add_copy(header, effects);
}

void LocalCopy::adopt(View effects) {
  apply(effects);
  engine_.registry().copy(effects, log().effects(), [](const EffectHead& /*head*/) { return true; });
}

bool LocalCopy::cut(uint64_t position) {
  const uint64_t end = horizon();
  if (!close()) return false;
  spdlog::info("Dropping batches {} to {}, which the leader does not have", position + 1, end);
  // A plain copy's compaction may just have ended, with those batches in its snapshot. It will then ask for the
  // leader's.
  if (persistence::Manifest::read(disk_).position <= position) persistence::cut_log(disk_, position);
  open();
  return follow();
}

bool LocalCopy::discard() {
  if (identity_.is_replacing) return true;
  if (!close()) return false;
  edit_identity([&](Identity& identity) {
    identity.folder_id = new_folder_id();
    identity.is_replacing = identity.is_trusted = true;
    identity.origin = 0;
  });
  persistence::remove_data(disk_);
  committed_ = 0;
  return true;
}

bool LocalCopy::install(persistence::IncomingSnapshot& snapshot, uint64_t origin) {
  if (!discard()) return false;
  persistence::remove_data(disk_);  // An earlier attempt may have found the disk full.
  snapshot.install(engine_.random()());
  edit_identity([&](Identity& identity) {
    identity.is_replacing = false;
    identity.origin = origin;
  });
  mend();
  open();
  return follow();
}

}  // namespace millrace::cluster
