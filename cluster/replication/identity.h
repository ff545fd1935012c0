#pragma once

#include <optional>

#include "persistence/disk.h"

namespace millrace::cluster {

/// What a node must remember about itself. Unlike the data, it is never copied to another folder.
struct Identity {
  /// A UUID. It is replaced whenever the folder may have lost something that it had synced, which makes the node a
  /// stranger to the in-sync set.
  Bytes folder_id;
  Bytes group;         // Empty until it has led or followed in one.
  uint32_t epoch = 0;  // The highest that it has seen there.
  /// Whether the data is what its epochs say, as it need not be after a restore, a repair or a failure of the disk.
  bool is_trusted = true;
  bool is_copy = false;       // Its data came from a leader.
  bool is_replacing = false;  // The data is being replaced, and is of no use.
  /// The first epoch of the leader whose snapshot it took, which may be from before any epoch.
  uint64_t origin = 0;
  /// Hashes of the names of the torn tails whose loss has been made good.
  std::vector<uint64_t> mended_tears;
  /// The group's addresses, for finding the leader while etcd is down.
  std::vector<Bytes> peers;

  bool operator==(const Identity&) const = default;
  void serialize(auto& archive) {
    archive(folder_id, group, epoch, is_trusted, is_copy, is_replacing, origin, mended_tears, peers);
  }

  /// Nothing if the folder has none that is whole.
  static std::optional<Identity> read(persistence::Disk& disk);
  /// Only the first write needs space, so a full disk does not stop a failover.
  void write(persistence::Disk& disk) const;
  static void remove(persistence::Disk& disk);
};

}  // namespace millrace::cluster
