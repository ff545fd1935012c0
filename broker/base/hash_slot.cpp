#include "broker/base/hash_slot.h"

#include <array>

namespace millrace {
namespace {

constexpr uint16_t xmodem_polynomial = 0x1021;

// Row n is the CRC of a byte that n zeros follow, so that four bytes take one step.
constexpr auto crc_rows = [] {
  std::array<std::array<uint16_t, 256>, 4> rows{};
  for (size_t byte = 0; byte < 256; ++byte) {
    auto crc = static_cast<uint16_t>(byte << 8);
    for (auto& row : rows) {
      for (int bit = 0; bit < 8; ++bit) crc = static_cast<uint16_t>(crc << 1 ^ (crc >> 15) * xmodem_polynomial);
      row[byte] = crc;
    }
  }
  return rows;
}();

uint16_t crc16(View bytes) {
  const auto at = [&](size_t index) { return static_cast<uint8_t>(bytes[index]); };
  uint16_t crc = 0;
  size_t i = 0;
  for (; i + 4 <= bytes.size(); i += 4) {
    crc = crc_rows[3][at(i) ^ crc >> 8] ^ crc_rows[2][at(i + 1) ^ (crc & 0xff)] ^ crc_rows[1][at(i + 2)] ^
          crc_rows[0][at(i + 3)];
  }
  for (; i < bytes.size(); ++i) crc = static_cast<uint16_t>(crc << 8 ^ crc_rows[0][at(i) ^ crc >> 8]);
  return crc;
}

}  // namespace

View hash_tag_of(View key) {
  const size_t open = key.find('{');
  const size_t close = open == View::npos ? open : key.find('}', open);
  return close == View::npos ? View{} : key.substr(open + 1, close - open - 1);
}

HashSlot hash_slot_of(View key) {
  const View tag = hash_tag_of(key);
  return crc16(tag.empty() ? key : tag) % slot_count;
}

}  // namespace millrace
