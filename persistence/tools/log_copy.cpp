#include "persistence/tools/log_copy.h"

#include "broker/base/hash.h"

namespace millrace::persistence {

LogCopy::LogCopy(Disk& disk, const Checkpoint& start, uint64_t seed)
    : disk_{disk}, random_{seed}, position_{start.position}, time_{start.time}, segment_{start.first_segment - 1} {
  move_to(start.first_segment);
}

void LogCopy::add(uint64_t segment, Millis time, View effects) {
  move_to(segment);
  BatchHeader header{.salt = salt_,
                     .position = position_ + 1,
                     .durable = position_,
                     .time = time,
                     .size = effects.size(),
                     .effects_checksum = hash_bytes(effects, salt_)};
  header.checksum = header.compute_checksum();
  pending_.append(bytes_of(header));
  pending_.append(effects);
  if (pending_.size() >= mib) flush();
  position_ = header.position;
  time_ = time;
  is_sealed_ = effects.empty();
}

void LogCopy::move_to(uint64_t segment) {
  while (segment_ < segment) {
    if (file_) {
      flush();
      file_->sync();
    }
    SegmentHeader header{.number = ++segment_, .salt = salt_ = random_()};
    header.checksum = header.compute_checksum();
    file_ = disk_.open(segment_file.name(segment_), OpenMode::write);
    flushed_ = 0;
    pending_.append(bytes_of(header));
    pending_.append_zeros(block_size - sizeof header);
  }
}

void LogCopy::flush() {
  file_->write(flushed_, pending_.view());
  flushed_ += pending_.size();
  size_ += pending_.size();
  pending_.truncate(0);
}

void LogCopy::finish_before(uint64_t end_segment) {
  move_to(end_segment - 1);
  flush();
  file_->sync();
}

void LogCopy::seal() {
  if (!is_sealed_) add(segment_, time_, {});
  finish_before(segment_ + 2);  // The last segment is always empty.
}

}  // namespace millrace::persistence
