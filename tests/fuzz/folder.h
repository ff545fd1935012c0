#pragma once

#include <spdlog/spdlog.h>

#include "broker/keyspace/catalog.h"
#include "persistence/format.h"
#include "persistence/storage.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/folder_copy.h"
#include "tests/support/test_broker.h"

// What the targets for a data folder share.
namespace millrace::fuzz {

/// A data folder that is open, with no broker around it to act on what it holds.
struct OpenFolder {
  OpenFolder(persistence::Disk& disk, const Catalog& catalog,
             persistence::Durability durability = persistence::Durability::kernel)
      : storage{disk, catalog, keyspace, clock, options(durability), disk.list().size()} {}

  static persistence::StorageOptions options(persistence::Durability durability) {
    spdlog::set_level(spdlog::level::err);
    return {.durability = durability,
            .segment_size = 16 * kib,
            .history = {.time = 3'600'000, .size = mib},
            .memory_in_use = [] { return size_t{0}; },
            .background = std::launch::deferred};
  }

  test::FakeClock clock;
  FrozenTime time{clock};
  Keyspace keyspace{time};
  persistence::Storage storage;
};

/// Takes the whole input as edits of six bytes (a file, an action, a block, a place in it and a length), each followed
/// by that many more.
inline void damage(test::FolderCopy& folder, View input) {
  enum Action : uint8_t { flip, overwrite, cut, insert, remove, copy_next, actions };
  for (int edits = 0; edits < 8 && !input.empty() && !folder.empty(); ++edits) {
    const auto file = std::next(folder.begin(), static_cast<ptrdiff_t>(take<uint8_t>(input) % folder.size()));
    Bytes& contents = file->second;
    const int action = take<uint8_t>(input) % actions;
    const size_t block = take<uint8_t>(input);
    const size_t at = (block * persistence::block_size + take<uint16_t>(input)) % (contents.size() + 1);
    const size_t size = take<uint8_t>(input);
    const View bytes = take_up_to(input, size);
    if (action == flip) {
      for (size_t i = 0; i < bytes.size() && at + i < contents.size(); ++i) {
        contents[at + i] = static_cast<char>(contents[at + i] ^ bytes[i]);
      }
    }
    if (action == overwrite) contents.replace(at, bytes.size(), bytes);
    if (action == cut) contents.resize(at);
    if (action == insert) contents.insert(at, bytes);
    if (action == copy_next && std::next(file) != folder.end()) contents = std::next(file)->second;
    if (action == remove) folder.erase(file);
  }
}

/// One input for `damage` for each file and action.
inline std::vector<Bytes> damage_seeds(const test::FolderCopy& folder, char prefix) {
  std::vector<Bytes> seeds;
  for (size_t file = 0; file < folder.size(); ++file) {
    const auto block = static_cast<char>(file % 2);
    for (char action = 0; action < 6; ++action) {
      seeds.push_back({prefix, static_cast<char>(file), action, block, 33, 0, 1, 1});
    }
  }
  return seeds;
}

/// Calls `read` with the keyspace and returns true, unless the folder is refused.
bool opens(test::MemoryDisk& disk, const Catalog& catalog, auto read) {
  try {
    OpenFolder folder{disk, catalog};
    read(folder.keyspace);
    return true;
  } catch (const persistence::DamagedFolder& refusal) {
    require(test::is_helpful_refusal(refusal.what()), "this names a file and the way out: " + Bytes{refusal.what()});
    return false;
  }
}

}  // namespace millrace::fuzz
