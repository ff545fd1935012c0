#pragma once

#include <array>
#include <utility>

#include "broker/base/bytes.h"

namespace millrace::rdb {

/// Table n has the checksum of each byte followed by n zeros, so that eight bytes take one step.
inline constexpr auto crc64_tables = [] {
  constexpr uint64_t reflected_polynomial = 0x95ac9329ac4bc9b5;
  std::array<std::array<uint64_t, 256>, 8> tables{};
  for (size_t byte = 0; byte < 256; ++byte) {
    uint64_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) != 0 ? reflected_polynomial : 0);
      table[byte] = crc;
    }
  }
  return tables;
}();

/// The checksum that CRC catalogues call CRC-64/REDIS. `crc` is that of the bytes before these.
inline uint64_t crc64(View bytes, uint64_t crc = 0) {
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    const uint64_t word = std::exchange(crc, 0) ^ read_as<uint64_t>(bytes.data());
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) crc ^= crc64_tables[7 - i][static_cast<uint8_t>(word >> (8 * i))];
  }
  for (const char byte : bytes) crc = crc64_tables[0][static_cast<uint8_t>(crc ^ byte)] ^ (crc >> 8);
  return crc;
}

}  // namespace millrace::rdb
