#pragma once

#include "broker/engine/stored_request.h"
#include "server/moving/destination.h"

namespace millrace::moving {

/// Runs the commands that Redis sends to its append-only file and to its replicas. What it cannot run goes to the
/// destination's omissions. A transaction runs when its EXEC comes, and so never if that does not.
class Replayer {
 public:
  explicit Replayer(Destination& destination, int64_t db = 0) : destination_{destination}, db_{db} {}

  void take(Words words);

  /// How many commands have changed data, but for those by which Redis removed what had expired.
  uint64_t writes() const { return writes_; }
  /// The name and key of the last of them.
  Bytes last_write() const;

 private:
  void run(Words words);
  bool is_expiry(int db, Words words);
  void apply(int db, Words words);
  void apply_unknown(int db, Words words);
  void restore_key(int db, Words words);
  void restore_libraries(Words words);
  void note_failure(int db, Words words, View error);

  Destination& destination_;
  Omissions& omissions_ = destination_.omissions();
  int64_t db_;
  std::optional<std::vector<StoredRequest>> transaction_;
  uint64_t writes_ = 0;
  Bytes last_command_;
  Bytes last_key_;
};

}  // namespace millrace::moving
