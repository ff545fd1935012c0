#include "persistence/log_writer.h"

#include <spdlog/spdlog.h>

#include <asio/post.hpp>
#include <asio/thread_pool.hpp>
#include <cassert>

#include "broker/base/hash.h"
#include "persistence/task.h"

namespace millrace::persistence {
namespace {

using namespace std::chrono_literals;

constexpr Duration idle_before_seal = 100ms;
constexpr Duration sync_interval = 1s;
constexpr Duration retry_interval = 20ms;
constexpr size_t allocations_per_segment = 32;
constexpr size_t max_batch_behind_write = 4 * mib;
constexpr size_t max_kept_batch_memory = 16 * mib;
constexpr size_t max_unsynced_segments = 16;

}  // namespace

struct LogWriter::Thread : asio::thread_pool {
  Thread() : thread_pool{1} {}
};

LogWriter::LogWriter(Disk& disk, const Clock& clock, const StorageOptions& options, const LogEnd& end, uint64_t seed)
    : clock_{clock},
      options_{options},
      supply_{disk, options, end.next_segment, seed},
      segment_{supply_.take()},
      position_{end.position},
      last_with_effects_{end.is_sealed ? 0 : end.position},
      durable_{end.position},
      bytes_written_{end.bytes},
      last_write_{clock.monotonic()},
      last_sync_{last_write_} {
  batch_.append_zeros(sizeof(BatchHeader));
}

LogWriter::~LogWriter() = default;

bool LogWriter::commit() {
  await_write();
  if (!retry_at_ && batch_.size() > sizeof(BatchHeader)) write_batch();
  owes_commit_ = retry_at_.has_value();
  return !owes_commit_;
}

size_t LogWriter::bytes_to_sync() const {
  return options_.durability == Durability::synced && !retry_at_ ? batch_.size() - sizeof(BatchHeader) : 0;
}

void LogWriter::start_commit(const std::function<void()>& wake) {
  close_batch();
  auto write = [this] { write_closed_batch(); };
  if (options_.background == std::launch::deferred) {
    write_ = std::async(std::launch::deferred, write);
    return;
  }
  std::packaged_task<void()> task{write};
  write_ = task.get_future();
  if (!thread_) thread_ = std::make_unique<Thread>();
  asio::post(*thread_, [task = std::move(task), wake]() mutable {
    task();
    wake();
  });
}

bool LogWriter::is_committing() {
  if (retry_at_ || is_done(write_) || batch_.size() > max_batch_behind_write) await_write();
  if (owes_commit_ && !retry_at_) commit();
  return write_.valid() || retry_at_;
}

void LogWriter::await_write() {
  if (write_.valid()) {
    finish_write([&] { write_.get(); });
  } else if (retry_at_ && clock_.monotonic() >= *retry_at_) {
    finish_write([&] { write_closed_batch(); });
  }
}

void LogWriter::write_batch() {
  close_batch();
  finish_write([&] { write_closed_batch(); });
}

// No reply waits for a seal, and none should have to, so it is left out if there is no room for it.
void LogWriter::write_seal() {
  if (follows_) return;
  try {
    leave_segment_if_outgrown();
    hold_blocks(round_up(offset_ + batch_.size(), block_size));
  } catch (const DiskFull&) {
    last_write_ = clock_.monotonic();
    return;
  }
  write_batch();
}

void LogWriter::finish_write(absl::FunctionRef<void()> write) {
  try {
    write();
  } catch (const DiskFull& error) {
    if (!retry_at_) spdlog::debug("Batch {} waits for space: {}", position_, error.what());
    retry_at_ = clock_.monotonic() + retry_interval;
    return;
  }
  retry_at_.reset();
  written_ = position_;
  if (options_.durability == Durability::synced) durable_ = position_;
}

// It may run in the background, and then the engine's thread leaves the segment and the closed batch alone.
void LogWriter::write_closed_batch() {
  hold_blocks(closed_offset_ + closed_batch_.size());
  if (options_.durability == Durability::synced) {
    segment_.file->write_synced(closed_offset_, closed_batch_.view());
  } else {
    segment_.file->write(closed_offset_, closed_batch_.view());
  }
}

// Half a batch would take space for nothing, and as much again when recovery set it aside.
void LogWriter::hold_blocks(size_t end) {
  if (end <= segment_.allocated) [[likely]]
    return;
  const size_t from = std::max(segment_.allocated, closed_offset_ / block_size * block_size);
  const size_t to = round_up(end + options_.segment_size / allocations_per_segment, block_size);
  segment_.allocated = 0;  // A failure may give back all that lies past the end of the file.
  try {
    segment_.file->allocate(from, to - from);
    segment_.allocated = to;
  } catch (const DiskFull&) {
    const size_t start = closed_offset_ / block_size * block_size;
    segment_.file->allocate(start, end - start);
    segment_.allocated = end;
  }
}

void LogWriter::leave_segment_if_outgrown() {
  if (offset_ + batch_.size() <= segment_.capacity || offset_ == block_size) [[likely]]
    return;
  try {
    if (offset_ >= options_.segment_size || supply_.is_ready()) switch_segment();
  } catch (const DiskFull& error) {
    spdlog::debug("The log goes on in a full segment: {}", error.what());
  }
}

// Gives the open batch its header and its place in the segment, and opens another. The last must have been written.
void LogWriter::close_batch() {
  assert(!write_.valid() && !retry_at_);
  leave_segment_if_outgrown();
  if (follows_) {
    batch_.truncate(batch_.size() - sizeof(BatchHeader));
  } else {
    const BatchHeader own{.time = clock_.unix_millis(), .size = batch_.size() - sizeof(BatchHeader), .epoch = epoch_};
    put(batch_.data(), bytes_of(own));
  }

  // What may be about to be synced ends on a block boundary, so that no later write can tear a block that holds it.
  const bool is_padded = options_.durability == Durability::synced || follows_ || batch_.size() == sizeof(BatchHeader);
  const size_t size = batch_.size();
  const size_t padding = is_padded ? round_up(offset_ + size, block_size) - (offset_ + size) : 0;
  for (size_t at = 0, next = 0; at < size; at = next) {
    next = at + read_as<BatchHeader>(batch_.data() + at).span();
    finish_header(at, next == size ? padding : 0);
  }
  batch_.append_zeros(padding);
  copies_ = 0;
  bytes_written_ += batch_.size();
  last_write_ = clock_.monotonic();

  batch_.swap(closed_batch_);
  batch_.truncate(0);
  effects_.forget_names();
  shrink(batch_);
  batch_.append_zeros(sizeof(BatchHeader));
  closed_offset_ = std::exchange(offset_, offset_ + closed_batch_.size());
}

void LogWriter::finish_header(size_t at, size_t padding) {
  auto header = read_as<BatchHeader>(batch_.data() + at);
  const View effects = batch_.view().substr(at + sizeof header, header.size);
  header.salt = segment_.salt;
  header.position = ++position_;
  header.durable = sealed_ = durable_;
  header.padding = static_cast<uint32_t>(padding);
  header.effects_checksum = hash_bytes(effects, segment_.salt);
  header.checksum = header.compute_checksum();
  put(batch_.data() + at, bytes_of(header));
  if (header.size > 0) last_with_effects_ = position_;
  if (tap_) tap_(header, effects);
}

void LogWriter::lead(uint32_t epoch, Tap tap) {
  assert(copies_ == 0);
  follows_ = false;
  epoch_ = epoch;
  tap_ = std::move(tap);
}

void LogWriter::follow() {
  assert(follows_ || batch_.size() == sizeof(BatchHeader));
  follows_ = true;
  tap_ = nullptr;
}

void LogWriter::add_copy(const BatchHeader& original, View effects) {
  assert(follows_ && original.position == horizon() + 1);
  const BatchHeader header{.time = original.time, .size = effects.size(), .epoch = original.epoch};
  put(batch_.data() + batch_.size() - sizeof header, bytes_of(header));
  batch_.append(effects);
  batch_.append_zeros(sizeof header);
  ++copies_;
}

void LogWriter::switch_segment() {
  Segment left = std::exchange(segment_, supply_.take());
  if (options_.durability != Durability::synced) unsynced_segments_.push_back(std::move(left.file));
  offset_ = closed_offset_ = block_size;
}

uint64_t LogWriter::start_segment() {
  if (!commit()) throw DiskFull{"the log is waiting for space"};
  switch_segment();
  return segment_.number;
}

void LogWriter::start_sync() {
  if (!retry_at_) write_seal();
  auto files = std::exchange(unsynced_segments_, {});
  files.push_back(segment_.file);
  last_sync_ = clock_.monotonic();
  sync_ = std::async(options_.background, [files = std::move(files), position = written_] {
    for (const auto& file : files) file->sync();
    return position;
  });
}

// An empty buffer that one large batch has left would count against maxmemory.
void LogWriter::shrink(Buffer& buffer) const {
  const size_t share = options_.max_memory == 0 ? SIZE_MAX : options_.max_memory / 16;
  if (buffer.capacity() > std::clamp(share, Buffer::huge_page_size, max_kept_batch_memory)) buffer.set_capacity(mib);
}

void LogWriter::maintain() {
  if (write_.valid()) return;
  await_write();
  if (!retry_at_) {
    closed_batch_.truncate(0);
    shrink(closed_batch_);
  }
  if (is_done(sync_)) durable_ = sync_.get();
  const Instant now = clock_.monotonic();
  // Without any syncing, the descriptors of old segments would pile up.
  const bool sync_due = (needs_sync() && now >= last_sync_ + sync_interval) ||
                        unsynced_segments_.size() >= (closes_early_ ? 1 : max_unsynced_segments);
  if (sync_due && !sync_.valid()) start_sync();
  if (needs_seal() && !retry_at_ && now >= last_write_ + idle_before_seal) write_seal();
}

std::optional<Instant> LogWriter::next_maintenance() const {
  if (write_.valid()) return std::nullopt;
  if (retry_at_) return retry_at_;
  if (sync_.valid()) return clock_.monotonic() + task_poll_interval;
  if (needs_sync()) return last_sync_ + sync_interval;
  if (needs_seal()) return last_write_ + idle_before_seal;
  return std::nullopt;
}

void LogWriter::sync() {
  commit();
  if (sync_.valid()) durable_ = sync_.get();
  if (durable_ < last_with_effects_) {
    start_sync();
    durable_ = sync_.get();
  }
}

void LogWriter::close() {
  sync();
  if (needs_seal() && !retry_at_) write_seal();
  segment_.file->sync();
  if (retry_at_ || follows_ || offset_ == block_size) return;
  // A file that is cut short loses its seal with its batches. One in another file shows that they were there.
  try {
    switch_segment();
  } catch (const DiskFull&) {
    return;
  }
  write_seal();
  segment_.file->sync();
}

}  // namespace millrace::persistence
