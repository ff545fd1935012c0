#include "persistence/manifest.h"

#include <algorithm>
#include <cereal/types/map.hpp>
#include <cereal/types/vector.hpp>

#include "broker/store/archive.h"
#include "persistence/framed_file.h"

namespace millrace::persistence {
namespace {

constexpr const char* own_name = "manifest";
constexpr const char* manifest_draft = "manifest.new";

// An era's files are removed with it, so they must not be those of the present.
bool lies_before(const Era& era, const Checkpoint& present) {
  return era.snapshot != present.snapshot && era.end_segment <= present.first_segment &&
         std::max(era.end_time, era.flushed_at) < never / 2;
}

}  // namespace

size_t Checkpoint::snapshot_size() const {
  size_t size = index_size;
  for (const auto& [id, extent] : extents) size += extent.size;
  return size;
}

size_t Checkpoint::live_size() const {
  size_t size = 0;
  for (const auto& [id, extent] : extents) size += extent.live;
  return size;
}

std::vector<Bytes> Checkpoint::snapshot_files() const {
  std::vector<Bytes> names;
  if (snapshot > 0) names.push_back(index_file.name(snapshot));
  for (const auto& [id, extent] : extents) names.push_back(extent_file.name(id));
  return names;
}

std::vector<Era> Manifest::eras() const {
  std::vector<Era> all = history;
  all.push_back({static_cast<const Checkpoint&>(*this)});
  return all;
}

Extents Manifest::history_extents() const {
  Extents found;
  for (const Era& era : history) found.insert(era.extents.begin(), era.extents.end());
  std::erase_if(found, [&](const auto& extent) { return extents.contains(extent.first); });
  return found;
}

size_t Manifest::history_size() const {
  size_t size = 0;
  for (const Era& era : history) size += era.index_size + era.log_size;
  for (const auto& [id, extent] : history_extents()) size += extent.size;
  return size;
}

Manifest Manifest::read(Disk& disk) {
  if (!FolderListing{disk}.has(own_name)) report_missing(disk, own_name);
  FrameReader file{disk, own_name, manifest_file};
  Manifest manifest;
  try {
    Reader{file.next()}(manifest);
  } catch (const CorruptData& error) {
    file.reject(error.what());
  }
  for (const Era& era : manifest.history) {
    if (!lies_before(era, manifest)) file.reject("its history is out of order");
  }
  const FolderListing folder{disk};
  std::erase_if(manifest.history, [&](const Era& era) {
    for (uint64_t number = era.first_segment; number < era.end_segment; ++number) {
      if (!folder.has(segment_file.name(number))) return true;
    }
    return !std::ranges::all_of(era.snapshot_files(), [&](const Bytes& name) { return folder.has(name); });
  });
  return manifest;
}

Manifest Manifest::open(Disk& disk) {
  const FolderListing folder{disk};
  const auto has_none = [&](const FileKind& kind) { return kind.list(disk).empty(); };
  if (!folder.has(own_name) && has_none(segment_file) && has_none(index_file) && has_none(extent_file)) {
    Manifest{}.write(disk);
    return {};
  }
  Manifest manifest = read(disk);
  std::vector<Bytes> needed = manifest.snapshot_files();
  if (manifest.first_segment > 0) needed.push_back(segment_file.name(manifest.first_segment));
  for (const Bytes& name : needed) {
    if (!folder.has(name)) report_missing(disk, name);
  }
  return manifest;
}

void Manifest::write_draft(Disk& disk) const {
  Buffer contents;
  Writer{contents}(*this);
  FrameWriter file{disk, manifest_draft, manifest_file};
  file.add(contents.view());
  file.finish();
  disk.sync_names();  // The files that it names must last before it does.
}

void Manifest::adopt_draft(Disk& disk) {
  disk.rename(manifest_draft, own_name);
  disk.sync_names();
}

}  // namespace millrace::persistence
