#pragma once

#include <functional>

#include "broker/keyspace/neutral.h"

namespace millrace::rdb {

/// Throws CorruptData, which says what is wrong, unless `holds`.
inline void require(bool holds, const char* fault) {
  if (!holds) throw CorruptData{fault};
}

/// The input may be sound, but it unpacks to more than the Limits allow.
struct TooLarge : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Compression and shared field names let a small input stand for a huge value.
struct Limits {
  size_t max_string;
  size_t max_expansion;
};

/// Takes fixed-size pieces off untrusted bytes. It throws CorruptData rather than read past them.
class ByteInput {
 public:
  explicit ByteInput(View bytes) : rest_{bytes} {}

  size_t size() const { return rest_.size(); }
  uint8_t peek() const {
    require(!rest_.empty(), "the input is cut short");
    return static_cast<uint8_t>(rest_.front());
  }

  View take_bytes(uint64_t count) {
    require(count <= rest_.size(), "a length runs past the end of the input");
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }
  /// Little-endian.
  template <class T = uint8_t>
  T take() {
    return read_as<T>(take_bytes(sizeof(T)).data());
  }
  /// Each takes from 1 to 8 bytes. The signed one is little-endian.
  uint64_t take_big_endian(size_t width);
  int64_t take_signed(size_t width);

 private:
  View rest_;
};

/// Adds the lengths and strings of the format. The views that it gives point into the input or the arena.
class Input : public ByteInput {
 public:
  Input(View bytes, neutral::Arena& arena, Limits limits) : ByteInput{bytes}, arena_{arena}, limits_{limits} {}

  uint64_t take_length();
  /// A number of things that each take at least a byte.
  size_t take_count();
  View take_string();

  /// The decimal spelling.
  View spell(int64_t number) { return arena_.keep(std::to_string(number)); }
  /// Counts memory that the value will take beyond its bytes in the input. Throws TooLarge.
  void expand_by(size_t bytes);

  /// From now on a collection comes in pieces of about `size` bytes, of which `take` gets all but the last. Each is a
  /// form of its own, which may be empty, and two of them may share a member. Only a stream's last has its groups.
  void split_values(size_t size, std::function<void(const neutral::Form&)> take);
  bool splits_values() const { return take_piece_ != nullptr; }
  /// Empties the arena, and counts towards the limits afresh.
  void start_piece();
  bool is_piece_full() const { return left_at_piece_ - size() + expansion_ >= piece_size_; }
  void hand_over(const neutral::Form& piece) {
    take_piece_(piece);
    start_piece();
  }

 private:
  View take_compressed();
  void check_string_size(uint64_t size) const;

  neutral::Arena& arena_;
  Limits limits_;
  size_t expansion_ = 0;
  size_t piece_size_ = SIZE_MAX;
  size_t left_at_piece_ = size();
  std::function<void(const neutral::Form&)> take_piece_;
};

}  // namespace millrace::rdb
