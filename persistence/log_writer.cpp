#include "persistence/log_writer.h"

#include <asio/post.hpp>
#include <asio/thread_pool.hpp>

#include "broker/base/hash.h"
#include "persistence/task.h"

namespace millrace::persistence {
namespace {

using namespace std::chrono_literals;

constexpr Duration idle_before_seal = 100ms;
constexpr Duration sync_interval = 1s;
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

void LogWriter::commit() {
  await_write();
  if (batch_.size() > sizeof(BatchHeader)) write_batch();
}

size_t LogWriter::bytes_to_sync() const {
  return options_.durability == Durability::synced ? batch_.size() - sizeof(BatchHeader) : 0;
}

void LogWriter::start_commit(const std::function<void()>& wake) {
  const size_t offset = close_batch();
  auto write = [this, offset] { segment_.file->write_synced(offset, closed_batch_.view()); };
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
  if (is_done(write_) || batch_.size() > max_batch_behind_write) await_write();
  return write_.valid();
}

void LogWriter::await_write() {
  if (!write_.valid()) return;
  write_.get();
  durable_ = position_;
}

void LogWriter::write_batch() {
  const size_t offset = close_batch();
  if (options_.durability == Durability::synced) {
    segment_.file->write_synced(offset, closed_batch_.view());
    durable_ = position_;
  } else {
    segment_.file->write(offset, closed_batch_.view());
  }
}

// Gives the open batch its header and its place in the segment, which it returns, and opens another.
size_t LogWriter::close_batch() {
  await_write();
  const bool synced = options_.durability == Durability::synced;
  const bool outgrown = offset_ + batch_.size() > segment_.capacity;
  if (outgrown && offset_ > block_size && (offset_ >= options_.segment_size || supply_.is_ready())) switch_segment();

  const View effects = batch_.view().substr(sizeof(BatchHeader));
  // What is about to be synced ends on a block boundary, so that no later write can tear a block that holds it.
  const size_t end = offset_ + batch_.size();
  BatchHeader header{.salt = segment_.salt,
                     .position = position_ + 1,
                     .durable = durable_,
                     .time = clock_.unix_millis(),
                     .size = effects.size(),
                     .padding = static_cast<uint32_t>(synced || effects.empty() ? round_up(end, block_size) - end : 0),
                     .effects_checksum = hash_bytes(effects, segment_.salt)};
  header.checksum = header.compute_checksum();
  put(batch_.data(), bytes_of(header));
  batch_.append_zeros(header.padding);

  position_ = header.position;
  sealed_ = header.durable;
  if (header.size > 0) last_with_effects_ = position_;
  bytes_written_ += header.span();
  last_write_ = clock_.monotonic();

  batch_.swap(closed_batch_);
  batch_.truncate(0);
  effects_.forget_names();
  if (batch_.capacity() > max_kept_batch_memory) batch_.set_capacity(mib);
  batch_.append_zeros(sizeof(BatchHeader));
  return std::exchange(offset_, offset_ + header.span());
}

void LogWriter::switch_segment() {
  if (options_.durability != Durability::synced) unsynced_segments_.push_back(std::move(segment_.file));
  segment_ = supply_.take();
  offset_ = block_size;
}

uint64_t LogWriter::start_segment() {
  commit();
  switch_segment();
  return segment_.number;
}

void LogWriter::start_sync() {
  write_batch();
  auto files = std::exchange(unsynced_segments_, {});
  files.push_back(segment_.file);
  last_sync_ = last_write_;
  sync_ = std::async(options_.background, [files = std::move(files), position = position_] {
    for (const auto& file : files) file->sync();
    return position;
  });
}

void LogWriter::maintain() {
  if (write_.valid()) return;
  if (is_done(sync_)) durable_ = sync_.get();
  const Instant now = clock_.monotonic();
  // Without any syncing, the descriptors of old segments would pile up.
  const bool sync_due =
      (needs_sync() && now >= last_sync_ + sync_interval) || unsynced_segments_.size() >= max_unsynced_segments;
  if (sync_due && !sync_.valid()) start_sync();
  if (needs_seal() && now >= last_write_ + idle_before_seal) write_batch();
}

std::optional<Instant> LogWriter::next_maintenance() const {
  if (write_.valid()) return std::nullopt;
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
  if (needs_seal()) write_batch();
  segment_.file->sync();
}

}  // namespace millrace::persistence
