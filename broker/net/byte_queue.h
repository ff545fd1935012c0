#pragma once

#include <span>

#include "broker/base/buffer.h"

namespace millrace {

/// Bytes in one piece, which are added at the back and taken from the front. It moves no more than pass through it.
class ByteQueue {
 public:
  View view() const { return buffer_.view().substr(taken_); }
  size_t size() const { return buffer_.size() - taken_; }
  size_t capacity() const { return buffer_.capacity(); }
  /// Moves and frees nothing, so views stay valid.
  void consume(size_t count) { taken_ += count; }

  /// At least `count` bytes; `advance` takes in those that were written. Memory that is not needed goes back here.
  std::span<char> room(size_t count) {
    if (taken_ >= size()) buffer_.drop_front(std::exchange(taken_, 0));
    const size_t needed = std::max(buffer_.size() + count, smallest);
    slack_turns_ = capacity() > 4 * needed ? slack_turns_ + 1 : 0;
    if (slack_turns_ > (capacity() > largest_kept ? 0 : patience)) buffer_.set_capacity(needed);
    char* const start = buffer_.room(count);
    return {start, capacity() - buffer_.size()};
  }
  void advance(size_t count) { buffer_.advance(count); }
  void append(View first, View second = {}) {
    room(first.size() + second.size());
    buffer_.append(first);
    buffer_.append(second);
  }

 private:
  static constexpr size_t smallest = 64 * kib;
  // Under load the queue empties and fills all the time, and so it keeps this much for a few turns.
  static constexpr size_t largest_kept = 16 * mib;
  static constexpr int patience = 32;

  Buffer buffer_;
  size_t taken_ = 0;
  int slack_turns_ = 0;
};

}  // namespace millrace
