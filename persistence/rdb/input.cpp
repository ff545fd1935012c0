#include "persistence/rdb/input.h"

#include <lzf.h>

#include "persistence/rdb/format.h"

namespace millrace::rdb {
namespace {

// In place of a string's length, these stand for integers of 1, 2 and 4 bytes, and then for compressed bytes.
constexpr uint8_t first_integer_string = 0xc0;
constexpr uint8_t compressed_string = 0xc3;
// LZF's longest match takes 3 bytes and gives 264.
constexpr size_t max_compression = 88;

}  // namespace

uint64_t ByteInput::take_big_endian(size_t width) {
  uint64_t number = 0;
  for (const char byte : take_bytes(width)) number = number << 8 | static_cast<uint8_t>(byte);
  return number;
}

int64_t ByteInput::take_signed(size_t width) {
  return static_cast<int64_t>(big_endian(take_big_endian(width))) >> (64 - 8 * width);
}

uint64_t Input::take_length() {
  const uint8_t first = peek();
  if (first < length_14_bits) return take();
  if (first < length_32_bits) return take_big_endian(2) - (length_14_bits << 8);
  require(take() <= length_64_bits, "unknown form of length");
  return take_big_endian(first == length_32_bits ? 4 : 8);
}

size_t Input::take_count() {
  const uint64_t count = take_length();
  require(count <= size(), "a count runs past the end of the input");
  return count;
}

View Input::take_string() {
  if (peek() < first_integer_string) {
    const View bytes = take_bytes(take_length());
    check_string_size(bytes.size());
    return bytes;
  }
  const uint8_t form = take();
  require(form <= compressed_string, "unknown form of string");
  return form == compressed_string ? take_compressed() : spell(take_signed(size_t{1} << (form - first_integer_string)));
}

View Input::take_compressed() {
  const uint64_t packed_size = take_length();
  const uint64_t plain_size = take_length();
  const View packed = take_bytes(packed_size);
  require(plain_size > 0 && plain_size <= packed_size * max_compression, "a compressed string has a wrong length");
  check_string_size(std::max(plain_size, packed_size));
  expand_by(plain_size);

  Bytes plain(plain_size, '\0');
  const size_t made = lzf_decompress(packed.data(), static_cast<unsigned>(packed_size), plain.data(),
                                     static_cast<unsigned>(plain_size));
  require(made == plain_size, "a compressed string is damaged");
  return arena_.keep(std::move(plain));
}

void Input::check_string_size(uint64_t size) const {
  if (size > limits_.max_string || size > UINT32_MAX)
    throw TooLarge{"a string in it is longer than proto-max-bulk-len"};
}

void Input::split_values(size_t size, std::function<void(const neutral::Form&)> take) {
  piece_size_ = size;
  take_piece_ = std::move(take);
}

void Input::start_piece() {
  arena_ = {};
  expansion_ = 0;
  left_at_piece_ = size();
}

void Input::expand_by(size_t bytes) {
  expansion_ += bytes;
  if (expansion_ > limits_.max_expansion) throw TooLarge{"it unpacks to more than client-query-buffer-limit"};
}

}  // namespace millrace::rdb
