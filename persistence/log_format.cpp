#include "persistence/log_format.h"

#include "broker/base/hash.h"

namespace millrace::persistence {
namespace {

// The checksum is the last field, and covers all before it.
uint64_t checksum_of(View header) { return hash_bytes(header.substr(0, header.size() - sizeof(uint64_t)), 0); }

}  // namespace

uint64_t SegmentHeader::compute_checksum() const { return checksum_of(bytes_of(*this)); }

uint64_t SegmentHeader::salt_of(const Disk& disk, uint64_t number, View contents) {
  const Bytes name = segment_file.name(number);
  FileHeader::check(disk, name, contents, segment_file);
  if (contents.size() < block_size) report_damage(disk, name, 0, "it is cut short");
  const auto header = read_as<SegmentHeader>(contents.data());
  if (header.checksum != header.compute_checksum() || header.number != number) {
    report_damage(disk, name, 0, "its header is wrong");
  }
  return header.salt;
}

uint64_t BatchHeader::compute_checksum() const { return checksum_of(bytes_of(*this)); }

std::optional<BatchHeader> BatchHeader::read(View bytes, uint64_t salt) {
  if (bytes.size() < sizeof(BatchHeader)) return std::nullopt;
  const auto header = read_as<BatchHeader>(bytes.data());
  if (header.salt != salt || header.checksum != header.compute_checksum()) return std::nullopt;
  if (header.size > SIZE_MAX / 2) return std::nullopt;  // Its end would wrap round.
  return header;
}

}  // namespace millrace::persistence
