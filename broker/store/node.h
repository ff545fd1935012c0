#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace millrace {

/// A reference-counted, copy-on-write part of the store.
///
/// A node may be changed only if it and every node above it has one owner. So a copy of a root is a snapshot, which
/// another thread may read while the engine carries on. That thread must not touch the counts: they are not atomic.
class Node {
 public:
  Node() = default;
  Node(const Node& /*original*/) {}
  Node& operator=(const Node&) = delete;
  virtual ~Node() = default;

  /// A new node, with one owner, that shares this one's children.
  virtual Node* clone() const = 0;

  bool is_shared() const { return owners_ > 1; }
  /// It has no owner, and waits to be freed.
  bool is_garbage() const { return owners_ == 0; }
  void retain() const { ++owners_; }
  void release() const {
    if (--owners_ == 0) retire(this);
  }

  /// Freeing a large value takes long, so `release` frees a few nodes and leaves the rest as garbage.
  static bool has_garbage();
  static void collect_garbage(size_t max_nodes);

 private:
  static void retire(const Node* node);

  mutable uint32_t owners_ = 1;
};

/// An owner of a node.
template <class T>
class Ref {
 public:
  Ref() = default;
  /// Takes over the ownership that a new node starts with.
  explicit Ref(T* node) : node_{node} {}
  Ref(const Ref& other) : node_{other.node_} {
    if (node_) node_->retain();
  }
  Ref(Ref&& other) noexcept : node_{other.detach()} {}
  template <std::derived_from<T> Derived>
  Ref(Ref<Derived>&& other) noexcept : node_{other.detach()} {}
  Ref& operator=(Ref other) noexcept {
    std::swap(node_, other.node_);
    return *this;
  }
  ~Ref() {
    if (node_) node_->release();
  }

  T* get() const { return node_; }
  T& operator*() const { return *node_; }
  T* operator->() const { return node_; }
  explicit operator bool() const { return node_ != nullptr; }

  /// The node, copied first if it has other owners.
  T& edit() {
    if (node_->is_shared()) [[unlikely]]
      *this = Ref{static_cast<T*>(node_->clone())};
    return *node_;
  }

  T* detach() { return std::exchange(node_, nullptr); }

 private:
  T* node_ = nullptr;
};

template <class T, class... Arguments>
Ref<T> make_node(Arguments&&... arguments) {
  return Ref<T>{new T(std::forward<Arguments>(arguments)...)};
}

}  // namespace millrace
