#include <algorithm>
#include <cassert>

#include "broker/store/archive.h"
#include "broker/store/tree.h"

namespace millrace {
namespace {

constexpr size_t max_children = 64;
constexpr size_t max_leaf_records = 256;

CompactBytes shortest_separator(View below, View above) {
  const auto differs = std::ranges::mismatch(below, above).in2;
  return CompactBytes{above.substr(0, differs - above.begin() + 1)};
}

const Page& as_page(const Ref<Node>& node) { return static_cast<const Page&>(*node); }

Ref<Page> page_with(View record, size_t capacity) {
  auto page = make_node<Page>(capacity);
  put(page->insert(0, record.size()), record);
  return page;
}

}  // namespace

// Level 0 is the root, and level `height_` the leaf.
Ref<Node>& Tree::owner(const Cursor& at, size_t level) { return level == 0 ? root_ : at.path_[level - 1].child().node; }

Tree::Weight Tree::weight_at(const Cursor& at, size_t level) const {
  return level == 0 ? weight_ : at.path_[level - 1].child().weight;
}

void Tree::own_branches(Cursor& at) {
  for (size_t level = 0; level < height_; ++level) {
    at.path_[level].branch = static_cast<Branch*>(&owner(at, level).edit());
  }
}

Page& Tree::own_leaf(Cursor& at) {
  at.leaf_ = static_cast<Page*>(&owner(at, height_).edit());
  return *at.leaf_;
}

void Tree::add_weight(const Cursor& at, Weight weight) {
  weight_ += weight;
  for (const auto& step : at.path()) step.child().weight += weight;
}

void Tree::remove_weight(const Cursor& at, Weight weight) {
  weight_ -= weight;
  for (const auto& step : at.path()) step.child().weight -= weight;
}

void Tree::insert(size_t position, View record) {
  insert_at(record, Order::by_position, [&] { return descend_to(position); });
}

void Tree::insert_sorted(View record) {
  insert_at(record, Order::sorted, [&] { return descend_to(record); });
}

void Tree::replace(size_t position, View record) {
  const Cursor at = descend_to(position);
  if ((*at).size() == record.size()) {
    put(overwrite(at), record);
    return;
  }
  erase(at);
  insert(position, record);
}

char* Tree::overwrite(Cursor at) {
  own_branches(at);
  return own_leaf(at).overwrite(at.index_);
}

void Tree::insert_at(View record, Order order, auto locate) {
  if (empty()) {
    root_ = page_with(record, 0);
    weight_ = {1, record.size()};
    return;
  }
  while (true) {
    Cursor at = locate();
    own_branches(at);
    const Page& leaf = *at.leaf_;
    if (leaf.count() < max_leaf_records && leaf.fits(record.size())) [[likely]] {
      put(own_leaf(at).insert(at.index_, record.size()), record);
      add_weight(at, {1, record.size()});
      return;
    }

    const bool is_blob = Page::needs_blob(record.size());
    const bool beside_blob = leaf.is_blob();
    const bool goes_first = at.index_ == 0;
    const bool goes_last = at.index_ == leaf.count();
    // A queue grows at its ends. Starting a new leaf there leaves the old one full, where a split would halve it.
    const bool at_tree_end = (goes_first && std::ranges::all_of(at.path(), &Cursor::Step::is_first)) ||
                             (goes_last && std::ranges::all_of(at.path(), &Cursor::Step::is_last));
    if (!at_tree_end && !beside_blob && !(is_blob && (goes_first || goes_last))) {
      split_leaf(at, is_blob ? at.index_ : leaf.count() / 2, order);
      continue;
    }

    const size_t capacity = is_blob || beside_blob ? 0 : std::min(Page::max_size, round_up(leaf.footprint(), kib));
    Ref<Node> left = std::move(owner(at, height_));
    Ref<Node> right = page_with(record, capacity);
    if (goes_first) std::swap(left, right);
    add_weight(at, {1, record.size()});
    set_leaves(at, std::move(left), std::move(right), order);
    if (beside_blob && !is_blob) {
      // Or else each small record put next to the blob would get a leaf of its own.
      Cursor added = locate();
      own_branches(added);
      rebalance(added, height_);
    }
    return;
  }
}

void Tree::split_leaf(Cursor& at, size_t index, Order order) {
  auto left = make_node<Page>();
  auto right = make_node<Page>();
  left->append(*at.leaf_, 0, index);
  right->append(*at.leaf_, index, at.leaf_->count());
  set_leaves(at, std::move(left), std::move(right), order);
}

// Puts two leaves in the place of the cursor's, whose recorded weight is that of both.
void Tree::set_leaves(Cursor& at, Ref<Node> left, Ref<Node> right, Order order) {
  const Page& lower = as_page(left);
  const Page& upper = as_page(right);
  auto separator =
      order == Order::sorted ? shortest_separator(lower.at(lower.count() - 1), upper.at(0)) : CompactBytes{};
  owner(at, height_) = std::move(left);
  add_sibling(at, {std::move(right), {upper.count(), upper.bytes()}, std::move(separator)});
}

// Adds a leaf after the cursor's, whose recorded weight includes it, and splits the branches that overflow.
void Tree::add_sibling(const Cursor& at, Child right) {
  for (size_t level = height_; level-- > 0;) {
    const auto& step = at.path_[level];
    auto& children = step.branch->children;
    step.child().weight -= right.weight;
    children.insert(children.begin() + static_cast<ptrdiff_t>(step.index) + 1, std::move(right));
    if (children.size() < max_children) return;

    auto upper = make_node<Branch>();
    upper->children.assign(std::move_iterator{children.begin() + max_children / 2}, std::move_iterator{children.end()});
    children.resize(max_children / 2);
    children.shrink_to_fit();
    Weight weight;
    for (const Child& child : upper->children) weight += child.weight;
    CompactBytes separator = std::move(upper->children.front().separator);
    right = {std::move(upper), weight, std::move(separator)};
  }
  auto root = make_node<Branch>();
  root->children.push_back({std::move(root_), weight_, {}});
  root->children.front().weight -= right.weight;
  root->children.push_back(std::move(right));
  root_ = std::move(root);
  ++height_;
}

void Tree::erase(size_t position, size_t count) {
  assert(position + count <= size());
  while (count > 0) {
    Cursor at = descend_to(position);
    count -= erase_run(at, count);
  }
}

// Erases up to `limit` records from the cursor on: the largest subtree that starts there, or else part of a leaf.
size_t Tree::erase_run(Cursor& at, size_t limit) {
  own_branches(at);
  if (at.index_ > 0 || at.leaf_->count() > limit) {
    const size_t count = std::min(limit, at.leaf_->count() - at.index_);
    const size_t bytes = own_leaf(at).erase(at.index_, count);
    remove_weight(at, {count, bytes});
    if (height_ > 0 && at.leaf_->footprint() < Page::max_size / 4 && at.leaf_->count() < max_leaf_records / 4) {
      rebalance(at, height_);
    }
    return count;
  }

  size_t level = height_;
  while (level > 0 && at.path_[level - 1].is_first() && weight_at(at, level - 1).count <= limit) --level;
  const Weight weight = weight_at(at, level);
  if (level == 0) {
    *this = {};
    return weight.count;
  }
  at.height_ = level;
  remove_weight(at, weight);
  const auto& [parent, index] = at.path_[level - 1];
  parent->children.erase(parent->children.begin() + static_cast<ptrdiff_t>(index));
  rebalance(at, level - 1);
  return weight.count;
}

// Merges the node at `level` with a sibling if the two are small, and so on upwards.
void Tree::rebalance(const Cursor& at, size_t level) {
  for (; level > 0; --level) {
    const auto& step = at.path_[level - 1];
    auto& children = step.branch->children;
    const auto merge_with_next = [&](size_t index) {
      Child& left = children[index];
      const Child& right = children[index + 1];
      if (!(level == height_ ? merge_leaves(left, right) : merge_branches(left, right))) return false;
      left.weight += right.weight;
      children.erase(children.begin() + static_cast<ptrdiff_t>(index) + 1);
      return true;
    };
    const bool merged =
        (!step.is_first() && merge_with_next(step.index - 1)) || (!step.is_last() && merge_with_next(step.index));
    if (!merged) break;
  }
  for (; height_ > 0; --height_) {
    const auto& children = static_cast<const Branch&>(*root_).children;
    if (children.size() > 1) break;
    root_ = Ref{children.front().node};
  }
}

bool Tree::merge_leaves(Child& left, const Child& right) {
  const size_t count = left.weight.count + right.weight.count;
  const size_t footprint = Page::footprint(count, left.weight.bytes + right.weight.bytes);
  if (count > max_leaf_records / 4 * 3 || footprint > Page::max_size / 4 * 3) return false;
  if (as_page(left.node).is_blob() || as_page(right.node).is_blob()) return false;
  static_cast<Page&>(left.node.edit()).append(as_page(right.node), 0, right.weight.count);
  return true;
}

bool Tree::merge_branches(Child& left, const Child& right) {
  const auto& added = static_cast<const Branch&>(*right.node).children;
  const size_t kept = static_cast<const Branch&>(*left.node).children.size();
  if (kept + added.size() > max_children / 4 * 3) return false;
  auto& children = static_cast<Branch&>(left.node.edit()).children;
  children.insert(children.end(), added.begin(), added.end());
  children[kept].separator = right.separator;
  return true;
}

// Only the leaves and their separators are stored. Loading builds the branches anew.
void Tree::save(Writer& writer) const {
  writer(size());
  if (root_) save_leaves(writer, *root_, height_, {});
}

void Tree::save_leaves(Writer& writer, const Node& node, size_t height, View separator) {
  if (height == 0) {
    writer(separator);
    static_cast<const Page&>(node).save(writer);
    return;
  }
  const auto& children = static_cast<const Branch&>(node).children;
  for (const Child& child : children) {
    save_leaves(writer, *child.node, height - 1, &child == children.data() ? separator : child.separator.view());
  }
}

void Tree::load(Reader& reader) {
  *this = {};
  for (const auto total = reader.take<size_t>(); size() < total;) {
    CompactBytes separator{reader.take<View>()};
    auto leaf = Page::restore(reader);
    if (leaf->count() == 0 || leaf->count() > total - size()) throw CorruptData{"a page has a wrong count"};
    const Weight weight{leaf->count(), leaf->bytes()};
    const Cursor end = descend_to(size());
    add_weight(end, weight);
    if (root_) {
      add_sibling(end, {std::move(leaf), weight, std::move(separator)});
    } else {
      root_ = std::move(leaf);
    }
  }
}

}  // namespace millrace
