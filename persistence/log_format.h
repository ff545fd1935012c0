#pragma once

#include <optional>

#include "broker/base/clock.h"
#include "persistence/format.h"

// A log segment is one block that holds a SegmentHeader, and then batches. Each batch is a BatchHeader, the effects and
// perhaps zeros up to the end of a block. A batch with no effects is a seal.
namespace millrace::persistence {

struct SegmentHeader {
  FileHeader file{.tag = segment_file.tag};
  uint64_t number = 0;
  /// New each time that the file is used, so that batches left from its earlier life are not taken for its own.
  uint64_t salt = 0;
  uint64_t checksum = 0;

  uint64_t compute_checksum() const;

  /// The salt of the segment that has these contents. Throws DamagedFolder unless its header is whole.
  static uint64_t salt_of(const Disk& disk, uint64_t number, View contents);
};

struct BatchHeader {
  uint64_t salt = 0;
  uint64_t position = 0;  // Batches count from 1.
  uint64_t durable = 0;   // The last position known to be synced when this batch was written.
  Millis time = 0;
  uint64_t size = 0;
  uint32_t padding = 0;
  uint32_t epoch = 0;  // Of the leader that wrote it. A lone broker's is 0.
  uint64_t effects_checksum = 0;
  uint64_t checksum = 0;

  uint64_t compute_checksum() const;
  size_t span() const { return sizeof(BatchHeader) + size + padding; }

  /// The header at the start of `bytes`, if there is a whole one with this salt.
  static std::optional<BatchHeader> read(View bytes, uint64_t salt);
};

static_assert(sizeof(SegmentHeader) == 40 && sizeof(BatchHeader) == 64);

}  // namespace millrace::persistence
