#pragma once

#include <absl/functional/function_ref.h>

#include <span>
#include <utility>

#include "broker/base/bytes.h"

namespace millrace::persistence {

/// Undoes damage to a single byte, by trying changes until a checksum fits. With 64 bits of checksum and a few hundred
/// thousand tries, a wrong fit is not to be expected. The search grows with the square of the size, so it is bounded.
class Mender {
 public:
  static constexpr size_t max_size = 32 * kib;

  /// Leaves `bytes` as they were if it fails.
  bool mend(std::span<char> bytes, absl::FunctionRef<bool()> is_whole) {
    const size_t size = bytes.size();
    if (size > max_size) return false;
    for (unsigned change = 1; change <= UINT8_MAX; ++change) {
      // In all but the smallest pieces it tries only a flipped bit, or all eight.
      if (size > max_size_for_any_change && !std::has_single_bit(change) && change != UINT8_MAX) continue;
      if (budget_ < size * size) return false;
      budget_ -= size * size;
      for (char& byte : bytes) {
        const char original = std::exchange(byte, static_cast<char>(static_cast<unsigned char>(byte) ^ change));
        if (is_whole()) return true;
        byte = original;
      }
    }
    return false;
  }

 private:
  static constexpr size_t max_size_for_any_change = 512;

  size_t budget_ = 32 * gib;  // Of bytes to checksum.
};

constexpr View one_byte_is_wrong = "one byte is wrong, and the checksum tells which";

}  // namespace millrace::persistence
