#pragma once

#include <absl/container/btree_set.h>

#include "broker/commands/registry.h"
#include "broker/keyspace/keyspace.h"

namespace millrace::shortage {

/// The keys that a policy may evict, so that finding one takes no longer for the others that there are. It keeps only
/// their hashes, about 10 bytes a key.
class Candidates final : private Census {
 public:
  struct Key {
    int db = 0;
    uint64_t hash = 0;

    bool operator==(const Key&) const = default;
  };

  Candidates(Keyspace& keyspace, const Registry& registry, bool needs_expiry);
  Candidates(const Candidates&) = delete;
  ~Candidates() override { keyspace_.report_to(nullptr); }

  /// The keys that were there at the start are found a slice at a time.
  bool is_complete() const { return survey_db_ == database_count; }
  void survey();

  size_t size() const { return size_; }
  /// Gives each in turn, in the order of their hashes, which is as good as random. There must be one.
  Key next();
  /// Null unless the key may be evicted now.
  const Value* find(Key key) const;

 private:
  bool is_eligible(const Value& value) const;
  void on_key(const KeyName& key, const Value* value) override;
  void on_clear(int db) override;
  void on_swap(int db, int other) override;

  Keyspace& keyspace_;
  const Registry& registry_;
  bool needs_expiry_;
  std::array<absl::btree_set<uint64_t>, database_count> hashes_;
  size_t size_ = 0;
  Key last_;
  int survey_db_ = 0;
  uint64_t survey_cursor_ = 0;
};

}  // namespace millrace::shortage
