#include "persistence/segment_supply.h"

#include "broker/base/buffer.h"
#include "persistence/log_format.h"
#include "persistence/task.h"

namespace millrace::persistence {
namespace {

// Each step is synced by itself. Left in the disk's cache, the zeros would be flushed by a commit that clients await.
constexpr size_t fill_step = 64 * kib;
constexpr size_t free_segments_to_fill = 4;

}  // namespace

SegmentSupply::SegmentSupply(Disk& disk, const StorageOptions& options, uint64_t first_number, uint64_t seed)
    : disk_{disk}, options_{options}, random_{seed}, next_number_{first_number} {
  start_next();
  successor_ = next_.get();
  start_next();
}

SegmentSupply::~SegmentSupply() { hurry_ = true; }

bool SegmentSupply::is_ready() const { return is_done(next_); }

Segment SegmentSupply::take() {
  if (!is_ready()) hurry_ = true;
  Segment segment;
  try {
    segment = std::exchange(successor_, next_.get());
  } catch (const DiskFull&) {
    start_preparing();
    throw;
  }
  hurry_ = false;
  start_next();
  return segment;
}

size_t SegmentSupply::spares_wanted() const {
  // As many as the log fills between two compactions, when they come as often as they can.
  const size_t usual =
      options_.durability == Durability::synced ? options_.compaction_floor / options_.segment_size + 2 : 0;
  const size_t most = spares_asked_.value_or(usual);
  return most - std::min(most, spares_.size());
}

void SegmentSupply::trim_spares(size_t count) {
  for (; spares_.size() > count; spares_.pop_back()) disk_.remove(segment_file.name(spares_.back()));
}

void SegmentSupply::start_next() {
  draft_ = "log.new";
  if (!spares_.empty()) {
    draft_ = segment_file.name(spares_.back());
    spares_.pop_back();
  }
  ++next_number_;
  start_preparing();
}

void SegmentSupply::start_preparing() {
  next_ = std::async(options_.background, &SegmentSupply::prepare, this, draft_, next_number_ - 1, random_());
}

// The file gets its name last, so that a segment with a bad header is always damage and never a crash's doing.
Segment SegmentSupply::prepare(const Bytes& draft, uint64_t number, uint64_t salt) {
  const bool synced = options_.durability == Durability::synced;
  const OpenMode mode = synced ? OpenMode::write_direct : OpenMode::write;
  Segment segment{disk_.open(draft, mode), number, salt};
  segment.capacity = options_.segment_size;
  // On a disk that is nearly full, a file keeps the blocks that it has, and gets more only as batches need them.
  if (disk_.free_space() > free_segments_to_fill * options_.segment_size) {
    // Buffered writes have no use for old blocks: they would have to read them first.
    if (!synced) segment.file->truncate(0);
    if (synced) segment.capacity = fill(*segment.file);
    if (options_.durability != Durability::snapshot_only) hold_blocks(segment);
  }
  segment.allocated = std::max(segment.allocated, segment.file->size() / block_size * block_size);

  SegmentHeader header{.number = number, .salt = salt};
  header.checksum = header.compute_checksum();
  Buffer block{block_size};
  block.append_zeros(block_size);
  put(block.data(), bytes_of(header));
  segment.file->write(0, block.view());
  segment.file->sync();
  disk_.rename(draft, segment_file.name(number));
  disk_.sync_names();
  segment.file = disk_.open(segment_file.name(number), mode);  // So that errors give its real name.
  return segment;
}

void SegmentSupply::hold_blocks(Segment& segment) const {
  try {
    const size_t size = segment.file->size();
    if (size < options_.segment_size) segment.file->allocate(size, options_.segment_size - size);
    segment.allocated = options_.segment_size;
  } catch (const DiskFull&) {
    segment.allocated = 0;
  }
}

size_t SegmentSupply::fill(File& file) {
  size_t size = std::min(file.size() / block_size * block_size, options_.segment_size);
  Buffer zeros{block_size};
  zeros.append_zeros(size < options_.segment_size ? fill_step : 0);
  try {
    while (size < options_.segment_size && !hurry_) {
      const View step = zeros.view().substr(0, options_.segment_size - size);
      file.write_synced(size, step);
      size += step.size();
    }
  } catch (const DiskError&) {
    file.truncate(0);
    return options_.segment_size;
  }
  if (file.size() != size) file.truncate(size);
  return size;
}

}  // namespace millrace::persistence
