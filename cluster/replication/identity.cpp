#include "cluster/replication/identity.h"

#include <spdlog/spdlog.h>

#include <cereal/types/vector.hpp>

#include "broker/base/hash.h"
#include "broker/store/archive.h"
#include "persistence/format.h"

// The file is two copies, written one after the other, so that a torn write or a flipped bit leaves one whole. Each is
// a FileHeader, a checksum of the rest, the fields, and zeros.
namespace millrace::cluster {
namespace {

using persistence::FileHeader;
using persistence::node_file;

constexpr size_t copy_size = 4 * persistence::block_size;
constexpr size_t fields_offset = sizeof(FileHeader) + sizeof(uint64_t);

// The tag and the version, so that damage to them is not taken for another format.
uint64_t seed_of(View copy) { return read_as<uint64_t>(copy.data() + offsetof(FileHeader, tag)); }

Bytes identity_name() { return Bytes{node_file.prefix}; }
bool has_identity(persistence::Disk& disk) { return persistence::FolderListing{disk}.has(identity_name()); }

}  // namespace

std::optional<Identity> Identity::read(persistence::Disk& disk) {
  if (!has_identity(disk)) return std::nullopt;
  const auto file = disk.open(identity_name(), persistence::OpenMode::read);
  for (const size_t offset : {size_t{0}, copy_size}) {
    Bytes copy(copy_size, '\0');
    file->read(offset, copy);
    const View fields = View{copy}.substr(fields_offset);
    if (read_as<uint64_t>(&copy[sizeof(FileHeader)]) == hash_bytes(fields, seed_of(copy))) {
      FileHeader::check(disk, identity_name(), copy, node_file);
      return Reader{fields}.take<Identity>();
    }
  }
  spdlog::warn("{} is damaged, so this node starts as a new one", disk.path_of(identity_name()));
  return std::nullopt;
}

void Identity::write(persistence::Disk& disk) const {
  Buffer copy;
  copy.append(bytes_of(FileHeader{.tag = node_file.tag}));
  copy.append_zeros(sizeof(uint64_t));
  Writer{copy}(*this);
  if (copy.size() > copy_size) throw std::logic_error{"the node's identity has outgrown its file"};
  copy.append_zeros(copy_size - copy.size());
  put(copy.data() + sizeof(FileHeader), bytes_of(hash_bytes(copy.view().substr(fields_offset), seed_of(copy.view()))));

  const bool is_new = !has_identity(disk);
  const auto file = disk.open(identity_name(), persistence::OpenMode::write);
  for (const size_t offset : {size_t{0}, copy_size}) file->write_synced(offset, copy.view());
  if (is_new) disk.sync_names();
}

void Identity::remove(persistence::Disk& disk) {
  if (!has_identity(disk)) return;
  disk.remove(identity_name());
  disk.sync_names();
}

}  // namespace millrace::cluster
