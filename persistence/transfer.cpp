#include "persistence/transfer.h"

#include <spdlog/spdlog.h>

#include "broker/store/archive.h"
#include "persistence/tools/log_copy.h"

namespace millrace::persistence {
namespace {

constexpr View incoming_prefix = "incoming-";
constexpr size_t largest_piece = 512 * kib;

Bytes incoming_name(const Bytes& name) { return Bytes{incoming_prefix} + name; }

}  // namespace

SnapshotPlace::SnapshotPlace(const Checkpoint& checkpoint) {
  if (checkpoint.snapshot > 0) files_.emplace_back(index_file.name(checkpoint.snapshot), checkpoint.index_size);
  for (const auto& [number, use] : checkpoint.extents) files_.emplace_back(extent_file.name(number), use.size);
}

void SnapshotPlace::advance(size_t size) {
  offset_ += size;
  if (left_in_file() > 0) return;
  ++next_;
  offset_ = 0;
}

View OutgoingSnapshot::next_piece() {
  if (place_.is_end()) return {};
  if (place_.offset() == 0) file_ = disk_.open(place_.name(), OpenMode::read);
  const size_t size = std::min(place_.left_in_file(), largest_piece);
  if (file_->read(place_.offset(), {piece_.room(size), size}) < size) {
    report_damage(disk_, place_.name(), place_.offset(), "it is cut short");
  }
  file_->read_ahead(place_.offset() + size, 4 * largest_piece);
  place_.advance(size);
  return {piece_.data(), size};
}

IncomingSnapshot::IncomingSnapshot(Disk& disk, Checkpoint checkpoint)
    : disk_{disk}, checkpoint_{std::move(checkpoint)} {
  remove_remains(disk_);
}

IncomingSnapshot::~IncomingSnapshot() {
  try {
    remove_remains(disk_);
  } catch (const std::exception& error) {
    spdlog::warn("Part of a snapshot stays until the next start: {}", error.what());
  }
}

void IncomingSnapshot::remove_remains(Disk& disk) {
  for (const Bytes& name : disk.list()) {
    if (name.starts_with(incoming_prefix)) disk.remove(name);
  }
}

void IncomingSnapshot::add(View piece) {
  if (is_whole() || piece.size() > place_.left_in_file()) throw CorruptData{"a snapshot is longer than it said"};
  if (place_.offset() == 0) file_ = disk_.open(incoming_name(place_.name()), OpenMode::write);
  file_->write(place_.offset(), piece);
  if (piece.size() == place_.left_in_file()) file_->sync();
  place_.advance(piece.size());
}

void IncomingSnapshot::install(uint64_t seed) {
  for (const Bytes& name : checkpoint_.snapshot_files()) disk_.rename(incoming_name(name), name);
  LogCopy{disk_, checkpoint_, seed}.seal();
  Manifest{checkpoint_}.write(disk_);
}

void remove_data(Disk& disk) {
  const Bytes manifest{manifest_file.prefix};
  if (FolderListing{disk}.has(manifest)) disk.remove(manifest);
  for (const FileKind& kind : {segment_file, index_file, extent_file}) {
    for (const uint64_t number : kind.list(disk)) disk.remove(kind.name(number));
  }
  disk.sync_names();
}

}  // namespace millrace::persistence
