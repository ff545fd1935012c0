#pragma once

#include <optional>

#include "broker/store/node_table.h"
#include "broker/store/page.h"

namespace millrace {

class Random;

/// A hash table from bytes to bytes, packed into pages. Copying one takes constant time.
///
/// Any change ends the life of views, so what is passed in must not point into the same table. The order of entries
/// depends on the seed: it must never decide an effect that is replayed.
class Table {
 public:
  using Visitor = absl::FunctionRef<void(View key, View value)>;
  using Prefixer = absl::FunctionRef<View(std::optional<View> old_value)>;

  size_t size() const { return packed_count_ + blobs_.size(); }
  bool empty() const { return size() == 0; }

  std::optional<View> find(View key) const;
  /// A hint that these keys will be looked up soon. Their cache misses then overlap instead of adding up.
  void prefetch(std::span<const View> keys) const;
  /// Returns whether the key is new.
  bool set(View key, View value);
  /// The same for a value in two pieces, of which the first may depend on what it replaces.
  bool set(View key, Prefixer prefix, View rest);
  /// Returns whether the key was there.
  bool erase(View key);
  /// A hint that spares a new, small table from growing in steps. `bytes` counts the keys and the values.
  void reserve(size_t entries, size_t bytes);

  /// A random key and its value, in constant time. The table must not be empty. All are about equally likely, unless
  /// most of the table has been erased in the order of a scan.
  std::pair<View, View> sample(Random& random) const;

  /// Visits about a page of entries and returns the next cursor. A scan starts and ends with cursor 0, and visits
  /// exactly once each entry that is there throughout, whatever else changes.
  /// With `slice_bits`, a step takes only one of 2^slice_bits parts of a page.
  uint64_t scan(uint64_t cursor, Visitor visit, int slice_bits = 0) const;
  void for_each(Visitor visit) const;

  void save(Writer& writer) const;
  void load(Reader& reader);

 private:
  uint64_t hash_of(View key) const;
  const Page* bucket(uint64_t hash) const { return static_cast<const Page*>(buckets_.find(hash)); }
  Page& edit_bucket(uint64_t hash) { return static_cast<Page&>(*buckets_.edit(hash)); }
  std::optional<size_t> index_of(uint64_t hash, View key) const;
  std::optional<View> value_of(uint64_t hash, View key, std::optional<size_t> packed_index) const;
  bool erase(uint64_t hash, View key, std::optional<size_t> packed_index);
  char* insert_packed(uint64_t hash, size_t size);
  void split(uint64_t hash);
  void merge_while_sparse(uint64_t hash);

  Directory buckets_;
  NodeTable<Page> blobs_;  // The entries too long to be packed.
  size_t packed_count_ = 0;
  uint64_t seed_ = table_seed;
};

}  // namespace millrace
