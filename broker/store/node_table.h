#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>

#include "broker/store/directory.h"

namespace millrace {

/// A hash table of nodes that know their own keys. Callers give the hash, and a test for the node that they mean.
/// Copying one takes constant time.
template <class T>
class NodeTable {
 public:
  size_t size() const { return size_; }

  const T* find(uint64_t hash, auto matches) const {
    const auto* bucket = static_cast<const Bucket*>(directory_.find(hash));
    const Entry* entry = bucket ? bucket->find(hash, matches) : nullptr;
    return entry ? entry->node.get() : nullptr;
  }

  /// The node, copied first if a snapshot shares it.
  T* edit(uint64_t hash, auto matches) {
    auto* bucket = static_cast<Bucket*>(directory_.edit(hash));
    const Entry* entry = bucket ? bucket->find(hash, matches) : nullptr;
    return entry ? &bucket->entries[entry - bucket->entries.data()].node.edit() : nullptr;
  }

  /// The node's key must not be in the table yet.
  void insert(uint64_t hash, Ref<T> node) {
    if (directory_.find(hash) == nullptr) directory_.assign(hash, make_node<Bucket>());
    auto& bucket = static_cast<Bucket&>(*directory_.edit(hash));
    bucket.entries.insert(bucket.entries.begin() + bucket.first_for(hash), {hash, std::move(node)});
    ++size_;
    if (bucket.entries.size() < max_entries || directory_.bits(hash) == Directory::max_bits) return;

    auto lower = make_node<Bucket>();
    auto upper = make_node<Bucket>();
    const uint64_t bit = directory_.split_bit(hash);
    for (Entry& entry : bucket.entries) (entry.hash & bit ? upper : lower)->entries.push_back(std::move(entry));
    directory_.split(hash, std::move(lower), std::move(upper));
  }

  /// Removes the node and returns it, if it is there.
  Ref<T> take(uint64_t hash, auto matches) {
    auto* bucket = static_cast<Bucket*>(directory_.edit(hash));
    const Entry* entry = bucket ? bucket->find(hash, matches) : nullptr;
    if (entry == nullptr) return {};
    const auto place = bucket->entries.begin() + (entry - bucket->entries.data());
    Ref<T> node = std::move(place->node);
    bucket->entries.erase(place);
    --size_;
    merge_while_sparse(hash);
    return node;
  }

  /// The first hash of the bucket after this one's, or 0 after the last.
  uint64_t next_range(uint64_t hash) const { return directory_.next_range(hash); }

  /// Visits the nodes whose hashes lie in [first, last], which must be within one bucket.
  void for_each_between(uint64_t first, uint64_t last, auto visit) const {
    const auto* bucket = static_cast<const Bucket*>(directory_.find(first));
    if (bucket == nullptr) return;
    for (const Entry& entry : bucket->entries) {
      if (entry.hash >= first && entry.hash <= last) visit(entry.hash, *entry.node);
    }
  }

  void for_each(auto visit) const {
    directory_.for_each_range([&](uint64_t first) { for_each_between(first, UINT64_MAX, visit); });
  }

 private:
  static constexpr size_t max_entries = 64;

  struct Entry {
    uint64_t hash;
    Ref<T> node;
  };

  struct Bucket final : Node {
    Bucket* clone() const override { return new Bucket{*this}; }

    ptrdiff_t first_for(uint64_t hash) const {
      const auto tag_at = [this](size_t i) { return tag_of(entries[i].hash); };
      return static_cast<ptrdiff_t>(first_with_tag(entries.size(), tag_of(hash), tag_at));
    }
    const Entry* find(uint64_t hash, auto& matches) const {
      for (auto it = entries.begin() + first_for(hash); it != entries.end() && tag_of(it->hash) == tag_of(hash); ++it) {
        if (it->hash == hash && matches(*it->node)) return &*it;
      }
      return nullptr;
    }

    absl::InlinedVector<Entry, 1> entries;  // A job's hash often has just one blob.
  };

  void merge_while_sparse(uint64_t hash) {
    while (true) {
      const auto& own = static_cast<const Bucket*>(directory_.find(hash))->entries;
      if (own.size() > max_entries / 8) return;
      const auto* buddy = static_cast<const Bucket*>(directory_.buddy(hash));
      if (buddy == nullptr || own.size() + buddy->entries.size() > max_entries / 2) return;
      auto merged = make_node<Bucket>();
      std::merge(own.begin(), own.end(), buddy->entries.begin(), buddy->entries.end(),
                 std::back_inserter(merged->entries),
                 [](const Entry& left, const Entry& right) { return tag_of(left.hash) < tag_of(right.hash); });
      directory_.merge(hash, std::move(merged));
    }
  }

  Directory directory_;
  size_t size_ = 0;
};

}  // namespace millrace
