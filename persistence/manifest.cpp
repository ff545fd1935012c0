#include "persistence/manifest.h"

#include <algorithm>
#include <cereal/types/map.hpp>

#include "broker/store/archive.h"
#include "persistence/framed_file.h"

namespace millrace::persistence {
namespace {

constexpr const char* own_name = "manifest";
constexpr const char* manifest_draft = "manifest.new";

}  // namespace

size_t Manifest::snapshot_size() const {
  size_t size = index_size;
  for (const auto& [id, extent] : extents) size += extent.size;
  return size;
}

size_t Manifest::live_size() const {
  size_t size = 0;
  for (const auto& [id, extent] : extents) size += extent.live;
  return size;
}

Manifest Manifest::open(Disk& disk) {
  auto names = disk.list();
  std::ranges::sort(names);
  const auto require = [&](const Bytes& name) {
    if (!std::ranges::binary_search(names, name)) report_missing(disk, name);
  };

  if (!std::ranges::binary_search(names, own_name)) {
    if (!segment_file.list(disk).empty() || !index_file.list(disk).empty()) report_missing(disk, own_name);
    Manifest{}.write(disk);
    return {};
  }

  FrameReader file{disk, own_name, manifest_file};
  auto manifest = Reader{file.next()}.take<Manifest>();
  if (manifest.snapshot > 0) require(index_file.name(manifest.snapshot));
  if (manifest.first_segment > 0) require(segment_file.name(manifest.first_segment));
  for (const auto& [id, extent] : manifest.extents) require(extent_file.name(id));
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
