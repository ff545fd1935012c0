#pragma once

#include "broker/base/bytes.h"

// Redis's format for one value, which DUMP payloads and RDB files share: a type byte, and then lengths and strings.
namespace millrace::rdb {

enum class ValueKind : uint8_t {
  string = 0,
  list = 1,
  set = 2,
  zset_with_text_scores = 3,
  hash = 4,
  zset = 5,
  list_ziplist = 10,
  set_intset = 11,
  zset_ziplist = 12,
  hash_ziplist = 13,
  list_of_ziplists = 14,
  stream = 15,
  hash_listpack = 16,
  zset_listpack = 17,
  list_of_listpacks = 18,
  // Each kind of stream has all that those with lower numbers have.
  stream_with_counters = 19,
  set_listpack = 20,
  stream_with_active_times = 21,
  valkey_hash_with_expiry = 22,
  hash_with_expiry = 24,
  hash_listpack_with_expiry = 25,
  stream_with_producers = 26,
  stream_with_released = 27,
  // Millrace's own, far from both ends of the range: Redis counts its types up and its file markers down.
  zset_with_actions = 200,
  bloom_filter = 201,
  stream_with_policies = 202,
};

/// In a file, these stand where a value's type would.
enum class Marker : uint8_t {
  key_metadata = 243,  // In Valkey's files, the slots that are being imported.
  slot_sizes = 244,
  library = 245,
  module_data = 247,
  idle_time = 248,
  frequency = 249,
  field = 250,
  table_sizes = 251,
  expiry_in_millis = 252,
  expiry_in_seconds = 253,
  database = 254,
  end = 255,
};

/// A file starts with one of these, and its version in as many digits as make nine bytes.
constexpr View redis_magic = "REDIS";
constexpr View valkey_magic = "VALKEY";
constexpr size_t file_header_size = 9;

/// Redis 8.8's.
constexpr uint16_t newest_redis_version = 14;
/// Valkey 9's. It numbers its own kinds from 22, as Redis does.
constexpr uint16_t valkey_version = 80;

/// The first byte of a length. Below `length_14_bits` it is the length itself.
constexpr uint8_t length_14_bits = 0x40;
constexpr uint8_t length_32_bits = 0x80;
constexpr uint8_t length_64_bits = 0x81;

/// The flags of an entry in a stream's listpack.
constexpr int64_t entry_deleted = 1;
constexpr int64_t entry_has_node_fields = 2;

/// The size of a listpack's header: four bytes for its size, and two for its count.
constexpr size_t listpack_header_size = 6;
/// As a count in the header of a listpack or ziplist, it stands for that many or more.
constexpr uint16_t many_elements = UINT16_MAX;
constexpr uint8_t end_of_pack = 0xff;

}  // namespace millrace::rdb
