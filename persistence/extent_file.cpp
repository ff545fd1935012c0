#include "persistence/extent_file.h"

#include <algorithm>

namespace millrace::persistence {
namespace {

constexpr size_t max_open_extents = 32;
constexpr size_t zone_size = mib;
// Reads at random seldom come this near each other so many times in a row.
constexpr size_t near_distance = 128 * kib;
constexpr int reads_that_show_order = 4;

}  // namespace

Address ExtentWriter::add(View first, View second) {
  if (file_ && file_->size() >= extent_size_) close();
  if (!file_) {
    sizes_[number_ = numbers_++] = 0;
    file_.emplace(disk_, extent_file.name(number_), extent_file);
  }
  return {number_, static_cast<uint32_t>(file_->add(first, second))};
}

void ExtentWriter::sync() {
  if (!file_) return;
  file_->sync();
  sizes_[number_] = file_->size();
}

void ExtentWriter::close() {
  if (!file_) return;
  file_->finish();
  sizes_[number_] = file_->size();
  file_.reset();
}

FrameReader& ExtentReader::open(uint32_t extent) {
  if (files_.size() == max_open_extents && !files_.contains(extent)) {
    files_.erase(std::ranges::min_element(files_, {}, [](const auto& entry) { return entry.second.used_at; }));
  }
  OpenFile& file = files_.try_emplace(extent, disk_, extent).first->second;
  file.used_at = ++uses_;
  return file.frames;
}

ExtentReader::Zone* ExtentReader::find_zone(uint32_t extent, size_t index) {
  auto* zone = std::ranges::find_if(zones_, [&](Zone seen) { return seen.extent == extent && seen.index == index; });
  return zone == zones_.end() ? nullptr : zone;
}

bool ExtentReader::note_read(Address address) {
  const size_t index = address.offset / zone_size;
  Zone* zone = find_zone(address.extent, index);
  if (zone == nullptr) {
    zone = &zones_[next_zone_++ % zones_.size()];
    *zone = {address.extent, index};
  }
  const size_t last = std::exchange(zone->last_offset, address.offset);
  const bool is_near = address.offset + near_distance >= last && address.offset <= last + near_distance;
  if (!is_near && zone->reads < reads_that_show_order) zone->reads = 0;
  if (++zone->reads != reads_that_show_order) return false;
  const Zone* previous = find_zone(address.extent, index - 1);
  const size_t asked_already = previous && previous->reads >= reads_that_show_order ? read_ahead_size - zone_size : 0;
  read_ahead(address.extent, index * zone_size + asked_already, read_ahead_size - asked_already);
  return true;
}

}  // namespace millrace::persistence
