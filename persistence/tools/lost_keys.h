#pragma once

#include "persistence/tools/snapshot_scan.h"

namespace millrace::persistence {

/// Replays the log onto a keyspace that lacks some of its snapshot's keys.
///
/// An effect assumes the value that it was applied to, so none can be applied to a key whose value is unknown. The key
/// stays lost, under whatever name it is given, until the log removes or replaces it. Effects hold all that they add,
/// so every other key comes out right.
class LostKeys {
 public:
  LostKeys(const Catalog& catalog, Keyspace& keyspace) : catalog_{catalog}, keyspace_{keyspace} {}

  void add(int db, View key) { databases_[db].lost.emplace(key); }
  /// Any key that these lack may be one that was lost with its name.
  void mark_incomplete(Databases incomplete);
  /// Throws as Catalog::replay does.
  void replay(View effects);

  std::vector<std::pair<int, Bytes>> names() const;
  Databases incomplete() const;

 private:
  using Names = std::set<Bytes, std::less<>>;

  struct Database {
    Names lost;
    bool is_incomplete = false;
    Names accounted_for;  // If it is incomplete: the keys that the log has named.
  };

  bool is_lost(int db, View key);
  void set_lost(int db, View key, bool lost);
  void replay_one(Reader& reader);
  void transfer(const auto& effect, const KeyName& key, const KeyName& from, const KeyName& to);

  const Catalog& catalog_;
  Keyspace& keyspace_;
  std::array<Database, stored_database_count> databases_;
};

}  // namespace millrace::persistence
