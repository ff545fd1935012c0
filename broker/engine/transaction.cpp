#include "broker/engine/transaction.h"

#include "broker/engine/session.h"

namespace millrace {

void refuse_in_transaction(Session& session) {
  if (!session.transaction) return;
  session.transaction->refused = true;
  refuse("ERR Command not allowed inside a transaction");
}

WatchedKeys::~WatchedKeys() {
  for (const auto& [db, key] : keys_) keyspace_.unwatch(db, key, *this);
}

void WatchedKeys::add(int db, View key) {
  // A key whose time is already up goes now, so that its going is not taken for a change.
  keyspace_.open({db, key}, Intent::write);
  if (keys_.emplace(db, key).second) keyspace_.watch(db, key, *this);
}

bool WatchedKeys::any_changed() {
  for (const auto& [db, name] : keys_) {
    const KeyName key{db, name};
    if (!keyspace_.is_served(db, key.hash)) return true;  // Another shard may have changed it.
    keyspace_.open(key, Intent::write);
  }
  return changed_;
}

}  // namespace millrace
