#include "persistence/log_cursor.h"

#include <fmt/core.h>

#include <ranges>

#include "broker/base/hash.h"

namespace millrace::persistence {
namespace {

constexpr size_t cursor_read_size = mib;

}  // namespace

std::optional<Era> LogCursor::era_after(const Manifest& manifest, uint64_t position) {
  uint64_t later_segment = Era::open_end;
  for (const std::vector<Era> eras = manifest.eras(); const Era& era : eras | std::views::reverse) {
    if (era.end_segment != later_segment) break;
    if (era.position <= position) return era;
    later_segment = era.first_segment;
  }
  return std::nullopt;
}

LogCursor::LogCursor(Disk& disk, const Checkpoint& era, uint64_t position, uint64_t last_segment)
    : disk_{disk}, position_{position} {
  uint64_t start = era.first_segment;
  for (uint64_t segment = start + 1; segment <= last_segment; ++segment) {
    open(segment);
    const auto header = first_header();
    if (header && header->position > position + 1) break;
    if (header) start = segment;
  }
  open(start);
}

void LogCursor::open(uint64_t segment) {
  segment_ = segment;
  file_ = disk_.open(segment_file.name(segment), OpenMode::read);
  loaded_.truncate(0);
  loaded_.advance(file_->read(0, {loaded_.room(2 * block_size), 2 * block_size}));
  loaded_from_ = 0;
  salt_ = SegmentHeader::salt_of(disk_, segment, loaded_.view());
  offset_ = block_size;
}

std::optional<BatchHeader> LogCursor::first_header() {
  return BatchHeader::read(loaded_.view().substr(block_size), salt_);
}

// It gives less at the end of the file.
View LogCursor::bytes_here(size_t size) {
  if (offset_ + size > loaded_from_ + loaded_.size()) {
    const size_t wanted = std::max(std::min(size, file_->size()), cursor_read_size);
    loaded_.truncate(0);
    if (loaded_.capacity() != wanted) loaded_.set_capacity(wanted);
    loaded_.advance(file_->read(offset_, {loaded_.room(wanted), wanted}));
    loaded_from_ = offset_;
    file_->read_ahead(offset_ + wanted, 2 * cursor_read_size);
  }
  return loaded_.view().substr(offset_ - loaded_from_, size);
}

std::optional<LogCursor::Batch> LogCursor::take() {
  const auto header = BatchHeader::read(bytes_here(sizeof(BatchHeader)), salt_);
  if (!header) return std::nullopt;
  const View effects = bytes_here(sizeof(BatchHeader) + header->size).substr(sizeof(BatchHeader));
  if (hash_bytes(effects, salt_) != header->effects_checksum) return std::nullopt;
  return Batch{*header, effects, segment_, std::exchange(offset_, offset_ + header->span())};
}

LogCursor::Batch LogCursor::next() {
  const uint64_t first_segment = segment_;
  for (;;) {
    auto batch = take();
    if (!batch) {
      loaded_.truncate(0);  // It may have been read before the batch was written.
      loaded_from_ = 0;
      batch = take();
    }
    if (!batch) {
      open(segment_ + 1);
    } else if (batch->header.position == position_ + 1) {
      ++position_;
      return *batch;
    } else if (batch->header.position > position_) {
      report_damage(disk_, segment_file.name(first_segment), 0, fmt::format("batch {} is not there", position_ + 1));
    }
  }
}

// The end goes first, since a later batch would make the gap before it look like damage.
void cut_log(Disk& disk, uint64_t position) {
  const std::vector<uint64_t> segments = segment_file.list(disk);
  const LogCursor::Batch first = LogCursor{disk, Manifest::read(disk), position, segments.back()}.next();
  for (const uint64_t segment : segments | std::views::reverse) {
    if (segment < first.segment) break;
    const auto file = disk.open(segment_file.name(segment), OpenMode::write);
    file->truncate(segment == first.segment ? first.offset : block_size);
    file->sync();
  }
}

}  // namespace millrace::persistence
