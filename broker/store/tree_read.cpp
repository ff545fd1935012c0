#include <cassert>

#include "broker/store/read_ahead.h"
#include "broker/store/tree.h"

namespace millrace {
namespace {

// Keys start with big-endian numbers, so comparing a word at a time nearly always settles it.
bool is_less(View left, View right) {
  for (int word = 0; word < 2 && left.size() >= 8 && right.size() >= 8; ++word) {
    const auto ours = read_as<uint64_t>(left.data());
    const auto theirs = read_as<uint64_t>(right.data());
    if (ours != theirs) return big_endian(ours) < big_endian(theirs);
    left.remove_prefix(8);
    right.remove_prefix(8);
  }
  return left < right;
}

// The first index in [first, last) that is not `before`. Queues work at their ends, so those are tried first.
size_t partition_point(size_t first, size_t last, auto before) {
  if (first == last || before(last - 1)) return last;
  if (!before(first)) return first;
  for (++first, --last; first < last;) {
    const size_t middle = (first + last) / 2;
    if (before(middle)) {
      first = middle + 1;
    } else {
      last = middle;
    }
  }
  return first;
}

}  // namespace

size_t Tree::Cursor::position() const {
  size_t position = index_;
  for (const auto& [branch, index] : path()) {
    for (size_t i = 0; i < index; ++i) position += branch->children[i].weight.count;
  }
  return position;
}

size_t Tree::Cursor::offset() const {
  size_t offset = 0;
  for (size_t i = 0; i < index_; ++i) offset += leaf_->at(i).size();
  for (const auto& [branch, index] : path()) {
    for (size_t i = 0; i < index; ++i) offset += branch->children[i].weight.bytes;
  }
  return offset;
}

void Tree::Cursor::step_to_next_leaf() {
  if (move_to_neighbour(true) && leaf_->is_spilled()) read_ahead(true);
}

void Tree::Cursor::step_to_previous_leaf() {
  if (move_to_neighbour(false) && leaf_->is_spilled()) read_ahead(false);
}

bool Tree::Cursor::move_to_neighbour(bool forward) {
  for (size_t level = height_; level-- > 0;) {
    Step& step = path_[level];
    if (forward ? step.is_last() : step.is_first()) continue;
    forward ? ++step.index : --step.index;
    descend_edge(level, forward);
    return true;
  }
  return false;
}

// A consumer has just used the leaf behind this one, or has removed it.
void Tree::Cursor::read_ahead_if_in_order() const {
  if (!ReadAhead::starts_at(*leaf_)) return;
  for (const bool forward : {true, false}) {
    if (Cursor behind = *this; !behind.move_to_neighbour(!forward) || behind.leaf_->was_used_lately()) {
      if (Cursor ahead = *this; ahead.move_to_neighbour(forward) && ahead.leaf_->is_spilled()) read_ahead(forward);
    }
  }
}

void Tree::Cursor::read_ahead(bool forward) const {
  if (!ReadAhead::starts_at(*leaf_)) return;
  ReadAhead round{*leaf_};
  for (Cursor ahead = *this; ahead.move_to_neighbour(forward) && round.add(*ahead.leaf_);) continue;
  round.request();
}

void Tree::Cursor::descend_edge(size_t level, bool to_first) {
  Node* node = path_[level].child().node.get();
  while (++level < height_) {
    auto* branch = static_cast<Branch*>(node);
    path_[level] = {branch, to_first ? 0 : branch->children.size() - 1};
    node = path_[level].child().node.get();
  }
  leaf_ = static_cast<Page*>(node);
  index_ = to_first ? 0 : leaf_->count() - 1;
}

Tree::Cursor Tree::seek(size_t position) const {
  Cursor cursor = descend_to(position);
  cursor.arrive();
  return cursor;
}

Tree::Cursor Tree::descend_to(size_t position) const {
  assert(position <= size());
  Cursor cursor;
  Node* node = root_.get();
  size_t count = size();
  for (size_t level = 0; level < height_; ++level) {
    auto* branch = static_cast<Branch*>(node);
    const auto& children = branch->children;
    size_t index = 0;
    if (position < count / 2) {
      while (position >= children[index].weight.count) position -= children[index++].weight.count;
    } else {
      index = children.size();
      do count -= children[--index].weight.count;
      while (position < count);
      position -= count;
    }
    cursor.path_[level] = {branch, index};
    node = children[index].node.get();
    count = children[index].weight.count;
  }
  cursor.height_ = height_;
  cursor.leaf_ = static_cast<Page*>(node);
  cursor.index_ = position;
  return cursor;
}

// Where `key` would be inserted, which may be past the last record of a leaf.
Tree::Cursor Tree::descend_to(View key) const {
  Cursor cursor;
  Node* node = root_.get();
  for (size_t level = 0; level < height_; ++level) {
    auto* branch = static_cast<Branch*>(node);
    const auto& children = branch->children;
    const auto starts_before = [&](size_t i) { return !is_less(key, children[i].separator.view()); };
    cursor.path_[level] = {branch, partition_point(1, children.size(), starts_before) - 1};
    node = cursor.path_[level].child().node.get();
  }
  cursor.height_ = height_;
  if (auto* leaf = static_cast<Page*>(node)) {
    cursor.leaf_ = leaf;
    cursor.arrive();
    cursor.index_ = partition_point(0, leaf->count(), [&](size_t i) { return is_less(leaf->at(i), key); });
  }
  return cursor;
}

Tree::Cursor Tree::lower_bound(View key) const {
  Cursor cursor = descend_to(key);
  if (!cursor.valid()) cursor.step_to_next_leaf();
  return cursor;
}

}  // namespace millrace
