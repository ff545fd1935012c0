#pragma once

#include <set>

#include "broker/base/errors.h"
#include "broker/engine/stored_request.h"
#include "broker/keyspace/keyspace.h"

namespace millrace {

/// The reply so far has been taken back, and no data has changed. In a transaction, that goes for the whole of it.
struct ReplyTooLarge : CommandError {
  using CommandError::CommandError;
};

/// The requests that a session has queued since MULTI.
struct Transaction {
  struct Queued {
    const Command* command;
    StoredRequest request;
  };

  std::vector<Queued> queue;
  size_t memory = 0;
  bool refused = false;  // One of them was, so EXEC runs none.
};

/// For a command that is declared `unqueued` only so that it can refuse to be queued.
void refuse_in_transaction(Session& session);

/// The keys that a session has named in WATCH.
class WatchedKeys final : private Watcher {
 public:
  explicit WatchedKeys(Keyspace& keyspace) : keyspace_{keyspace} {}
  WatchedKeys(const WatchedKeys&) = delete;
  ~WatchedKeys() override;

  size_t size() const { return keys_.size(); }
  void add(int db, View key);
  /// Whether any has changed or expired since it was added.
  bool any_changed();

 private:
  void on_change() override { changed_ = true; }

  Keyspace& keyspace_;
  std::set<std::pair<int, Bytes>> keys_;
  bool changed_ = false;
};

}  // namespace millrace
