#pragma once

#include <array>
#include <vector>

#include "broker/base/compact_bytes.h"
#include "broker/store/page.h"

namespace millrace {

/// A counted B+tree of records in pages. Copying one takes constant time.
///
/// A tree is used either by position (`insert`, `replace`) or in byte order (`insert_sorted`, `lower_bound`); reading
/// and erasing by position work on both. A sorted tree's records start with a key that sorts as bytes do, and no two
/// are equal. Any change ends the life of cursors and views, so a record passed in must not point into the same tree.
class Tree {
  struct Weight {
    size_t count = 0;
    size_t bytes = 0;

    void operator+=(Weight other) { *this = {count + other.count, bytes + other.bytes}; }
    void operator-=(Weight other) { *this = {count - other.count, bytes - other.bytes}; }
  };

  struct Child {
    Ref<Node> node;
    Weight weight;
    // Above all of the previous child and at most all of this one. Unused for a first child, and in trees by position.
    CompactBytes separator;
  };

  struct Branch final : Node {
    Branch* clone() const override { return new Branch{*this}; }
    std::vector<Child> children;
  };

 public:
  /// A place in the tree: at a record, or just past either end.
  class Cursor {
   public:
    bool valid() const { return leaf_ != nullptr && index_ < leaf_->count(); }
    View operator*() const { return leaf_->at(index_); }
    void next() {
      if (++index_ == leaf_->count()) step_to_next_leaf();
    }
    /// Works from past the last record too.
    void previous() {
      if (index_-- == 0) step_to_previous_leaf();
    }
    /// The number of records before this place.
    size_t position() const;
    /// Their total length.
    size_t offset() const;

   private:
    friend class Tree;
    struct Step {
      Branch* branch;
      size_t index;
      Child& child() const { return branch->children[index]; }
      bool is_first() const { return index == 0; }
      bool is_last() const { return index + 1 == branch->children.size(); }
    };
    // The root splits only when it is full, so this many levels take more than 2^60 insertions.
    static constexpr size_t max_height = 12;

    Cursor() {}  // NOLINT(modernize-use-equals-default): the path is filled as far as it is used.
    std::span<const Step> path() const { return {path_.data(), height_}; }
    void step_to_next_leaf();
    void step_to_previous_leaf();
    bool move_to_neighbour(bool forward);
    void descend_edge(size_t level, bool to_first);
    void arrive() const {
      if (leaf_ != nullptr && leaf_->is_spilled()) [[unlikely]]
        read_ahead_if_in_order();
    }
    void read_ahead_if_in_order() const;
    void read_ahead(bool forward) const;

    Page* leaf_ = nullptr;
    size_t index_ = 0;
    size_t height_ = 0;
    std::array<Step, max_height> path_;
  };

  size_t size() const { return weight_.count; }
  bool empty() const { return weight_.count == 0; }
  /// The total length of the records.
  size_t bytes() const { return weight_.bytes; }

  /// `position` may be `size()`.
  Cursor seek(size_t position) const;
  View at(size_t position) const { return *seek(position); }
  View front() const { return at(0); }
  View back() const { return at(size() - 1); }
  /// The first record that is not less than `key`, or the place past the last.
  Cursor lower_bound(View key) const;

  void insert(size_t position, View record);
  void replace(size_t position, View record);
  /// Quickest for a record that goes last.
  void insert_sorted(View record);
  /// The bytes of a record, to be changed in place. In a sorted tree, its key must stay as it is.
  char* overwrite(Cursor at);

  void erase(Cursor at) { erase_run(at, 1); }
  /// Drops whole subtrees unread, so its time barely depends on `count`.
  void erase(size_t position, size_t count);

  void save(Writer& writer) const;
  void load(Reader& reader);

 private:
  enum class Order : uint8_t { by_position, sorted };

  /// Unlike `seek`, it reads nothing ahead.
  Cursor descend_to(size_t position) const;
  Cursor descend_to(View key) const;
  Ref<Node>& owner(const Cursor& at, size_t level);
  Weight weight_at(const Cursor& at, size_t level) const;
  void own_branches(Cursor& at);
  Page& own_leaf(Cursor& at);
  void add_weight(const Cursor& at, Weight weight);
  void remove_weight(const Cursor& at, Weight weight);

  void insert_at(View record, Order order, auto locate);
  void split_leaf(Cursor& at, size_t index, Order order);
  void set_leaves(Cursor& at, Ref<Node> left, Ref<Node> right, Order order);
  void add_sibling(const Cursor& at, Child right);

  size_t erase_run(Cursor& at, size_t limit);
  void rebalance(const Cursor& at, size_t level);
  static bool merge_leaves(Child& left, const Child& right);
  static bool merge_branches(Child& left, const Child& right);

  static void save_leaves(Writer& writer, const Node& node, size_t height, View separator);

  Ref<Node> root_;
  Weight weight_;
  size_t height_ = 0;  // The levels of branches above the leaves.
};

}  // namespace millrace
