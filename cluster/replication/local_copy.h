#pragma once

#include <absl/functional/function_ref.h>

#include "broker/engine/engine.h"
#include "cluster/host.h"
#include "cluster/replication/epochs.h"
#include "cluster/replication/identity.h"
#include "persistence/log_writer.h"
#include "persistence/storage.h"
#include "persistence/transfer.h"

namespace millrace::cluster {

/// This node's data, in memory and in its folder, and every change that replication makes to it.
///
/// Those calls that return a bool first need the log to be written, and do nothing while that waits for space. They are
/// only for `Replication::before_commit`.
class LocalCopy {
 public:
  LocalCopy(Engine& engine, Host& host, persistence::Disk& disk);

  Engine& engine() const { return engine_; }
  Host& host() const { return host_; }
  persistence::Disk& disk() const { return disk_; }

  /// The time for timeouts. It skips this node's own pauses, which say nothing about the others.
  Instant now() const { return now_; }
  void read_clock();

  bool has_identity() const { return has_identity_; }
  const Identity& identity() const { return identity_; }
  /// The change is on disk when it returns.
  void edit_identity(absl::FunctionRef<void(Identity&)> edit);
  /// After a failure of the disk. It throws nothing.
  void distrust();

  /// Damage leaves a copy closed, until a snapshot replaces it. For any other folder it throws.
  void open();
  bool is_open() const { return host_.data() != nullptr; }
  persistence::Storage& storage() const { return *host_.data(); }
  persistence::LogWriter& log() const { return storage().log(); }

  uint64_t horizon() const { return is_open() ? log().horizon() : 0; }
  /// As far as this node knows.
  uint64_t committed() const { return committed_; }
  /// Beyond the horizon it counts as the horizon.
  void note_committed(uint64_t position);
  LogSummary summary() const { return {epochs_in(engine_.keyspace()), horizon()}; }
  uint32_t last_epoch() const;
  bool has_keys() const;
  /// Whether recovery has set aside a tail, which might have been acknowledged, since `mend`.
  bool is_torn() const { return is_torn_; }
  void mend();

  /// Writes the start record, after which the log takes this node's own batches.
  bool lead(Epoch epoch, persistence::LogWriter::Tap tap);
  bool follow();
  /// Applies and logs the leader's next batch.
  void append(const persistence::BatchHeader& header, View effects);
  /// For a leader: applies another group's effects, and logs them as its own.
  void adopt(View effects);
  /// Drops the batches after `position`, and loads the data again.
  bool cut(uint64_t position);
  /// Gives up the data, for a snapshot that is on its way.
  bool discard();
  bool install(persistence::IncomingSnapshot& snapshot, uint64_t origin);

 private:
  void apply(View effects);
  bool close();
  Bytes new_folder_id() const;
  std::vector<uint64_t> tears() const;

  Engine& engine_;
  Host& host_;
  persistence::Disk& disk_;
  Identity identity_;
  bool has_identity_ = false;
  uint64_t committed_ = 0;
  bool is_torn_ = false;
  Instant clock_read_at_;
  Instant now_;
};

}  // namespace millrace::cluster
