#pragma once

#include <memory>
#include <span>
#include <vector>

#include "broker/base/bytes.h"

namespace millrace {

/// Bytes on their way to a client, as a chain of slices of slabs. Written bytes never move, so slabs can be shared.
class Output {
 public:
  class Guard {
   public:
    virtual ~Guard() = default;
    /// Called before memory is taken for `size` more bytes. It may truncate the output and throw.
    virtual void before_growth(size_t size) = 0;
  };

  /// The bytes of all this thread's slabs: those that are alive, and those that ever were.
  struct Usage {
    size_t held;
    uint64_t allocated;
  };

  explicit Output(size_t min_slab_size = kib) : min_slab_size_{min_slab_size} {}
  explicit Output(Guard& guard) : min_slab_size_{kib}, guard_{&guard} {}

  static Usage usage() { return thread_usage; }

  size_t size() const { return sealed_size_ + (cursor_ - unsealed_); }
  bool empty() const { return size() == 0; }

  /// Returns contiguous room for `count` bytes; `advance_to` takes in those that were written.
  char* room(size_t count) {
    if (count > static_cast<size_t>(limit_ - cursor_)) [[unlikely]]
      start_slab(count);
    return cursor_;
  }
  void advance_to(char* end) { cursor_ = end; }
  void append(View bytes) { advance_to(put(room(bytes.size()), bytes)); }

  /// Appends all of `source` without copying it. Bytes that follow each other in its slab become one slice here, so
  /// a burst of published messages is one piece of a write.
  void share(Output& source);
  /// Appends a copy, which keeps no slab of `source` alive.
  void copy(Output& source);

  /// Fills `pieces` with the first slices, up to `max_bytes` in all, and returns how many.
  size_t gather(std::span<View> pieces, size_t max_bytes = SIZE_MAX);
  void consume(size_t count);
  /// Keeps only the first `size` bytes.
  void truncate(size_t size);
  /// Forgets the contents, but goes on writing in the same slab.
  void clear();

 private:
  using Slab = std::shared_ptr<char[]>;
  struct Slice {
    Slab slab;
    View bytes;
  };

  template <class T>
  struct CountingAllocator;

  static inline thread_local constinit Usage thread_usage{};

  void start_slab(size_t needed);
  void seal();
  void add_slice(const Slab& slab, View bytes);

  std::vector<Slice> slices_;
  size_t first_ = 0;  // The slices before it have been consumed.
  size_t sealed_size_ = 0;
  Slab slab_;
  char* unsealed_ = nullptr;
  char* cursor_ = nullptr;
  char* limit_ = nullptr;
  size_t min_slab_size_;
  Guard* guard_ = nullptr;
};

}  // namespace millrace
