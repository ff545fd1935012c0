// An input is a byte that says whether checksums are put right afterwards, and damage to a folder that has only a log.

#include "broker/base/hash.h"
#include "broker/keyspace/transfer_effects.h"
#include "broker/strings/effects.h"
#include "persistence/log_format.h"
#include "tests/fuzz/folder.h"

namespace millrace::fuzz {
namespace {

using namespace persistence;

constexpr size_t batches_written = 12;

// That an effect suits its key is trusted. These suit any, so their bytes can be forged to test the decoding.
const Catalog& harmless_effects() {
  static const Catalog catalog = [] {
    Catalog made;
    made.add_type<strings::String, strings::Assign>();
    made.add_key_effects<DropKey, ClearDatabase, SwapDatabases>();
    return made;
  }();
  return catalog;
}

Bytes value_of_batch(size_t batch) { return Bytes(batch * batch * 7, static_cast<char>('a' + batch)); }

// Batch n sets the key n. The first half are synced and padded, and the log ends with no seal.
const test::FolderCopy& logged_folder() {
  static const test::FolderCopy copy = [] {
    test::MemoryDisk disk;
    size_t batch = 0;
    for (const Durability durability : {Durability::synced, Durability::kernel}) {
      OpenFolder folder{disk, harmless_effects(), durability};
      for (size_t left = batches_written / 2; left > 0; --left, ++batch) {
        const Bytes key = std::to_string(batch);
        const Write<strings::String> text{folder.keyspace, 0, key};
        text.whole().emit(DropKey{});
        text.emit(strings::Assign{value_of_batch(batch)});
        folder.storage.commit();
      }
    }
    return test::copy_folder(disk);
  }();
  return copy;
}

void forge_checksums(Bytes& segment) {
  if (segment.size() < block_size) return;
  auto start = read_as<SegmentHeader>(segment.data());
  start.checksum = start.compute_checksum();
  put(segment.data(), bytes_of(start));
  for (size_t at = block_size; at + sizeof(BatchHeader) <= segment.size();) {
    auto header = read_as<BatchHeader>(&segment[at]);
    if (header.salt != start.salt) return;
    header.effects_checksum = hash_bytes(View{segment}.substr(at + sizeof header, header.size), header.salt);
    header.checksum = header.compute_checksum();
    put(&segment[at], bytes_of(header));
    if (header.size > segment.size()) return;
    at += header.span();
  }
}

void require_prefix(Keyspace& keyspace) {
  for (size_t batch = 0; batch < keyspace.size(0); ++batch) {
    const Bytes key = std::to_string(batch);
    const Read<strings::String> text{keyspace, 0, key};
    Bytes scratch;
    require(text.exists() && text->view(scratch) == value_of_batch(batch), "the data is a prefix of what was written");
  }
}

void check_log(View input) {
  const bool is_forged = take<uint8_t>(input) % 2 == 1;
  test::FolderCopy folder = logged_folder();
  damage(folder, input);
  for (auto& [name, contents] : folder) {
    if (is_forged && name.starts_with(segment_file.prefix)) forge_checksums(contents);
  }
  test::MemoryDisk disk;
  test::restore_folder(disk, folder);

  size_t keys = 0;
  const bool opened = opens(disk, harmless_effects(), [&](Keyspace& keyspace) {
    keys = keyspace.size(0);
    if (!is_forged) require_prefix(keyspace);
  });
  if (!opened) {
    require(test::copy_folder(disk) == folder, "a folder that is refused is left as it was");
    return;
  }
  require(folder != logged_folder() || keys == batches_written, "a whole folder has all its data");
  disk.lose_power();
  const auto require_same = [&](Keyspace& keyspace) { require(keyspace.size(0) == keys, "recovery repeats itself"); };
  require(opens(disk, harmless_effects(), require_same), "a folder that has opened opens again");
}

std::vector<Bytes> log_seeds() {
  std::vector<Bytes> seeds = damage_seeds(logged_folder(), 0);
  for (const Bytes& seed : damage_seeds(logged_folder(), 1)) seeds.push_back(seed);
  for (char file = 0; file < 4; ++file) {
    // Each field of a batch's header in turn, and then its effects.
    for (char at = 8; at < 80; at += 8) seeds.push_back({1, file, 0, 1, at, 0, 8, 1, 0, 0, 0, 0, 0, 0, 0});
    // A size that takes the batch's end round to its start.
    seeds.push_back(Bytes{1, file, 1, 1, 32, 0, 12} + Bytes{bytes_of(0 - sizeof(BatchHeader))} + Bytes(4, '\0'));
  }
  seeds.emplace_back(1, '\0');
  return seeds;
}

}  // namespace

const Target log_target{check_log, log_seeds};

}  // namespace millrace::fuzz
