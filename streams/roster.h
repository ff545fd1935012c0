#pragma once

#include "broker/base/hash.h"
#include "broker/store/archive.h"
#include "broker/store/node_table.h"

namespace millrace::streams {

/// Objects by name, such as the groups of a stream. Copying one takes constant time, and an object is copied only when
/// it is edited.
template <class T>
class Roster {
 public:
  size_t size() const { return members_.size(); }

  /// Null if there is none.
  const T* find(View name) const {
    const Member* member = members_.find(hash_of(name), named(name));
    return member ? &member->object : nullptr;
  }
  /// The same, unshared from any snapshot. So this pointer, unlike that of `find`, sees later edits.
  T* edit(View name) {
    Member* member = members_.edit(hash_of(name), named(name));
    return member ? &member->object : nullptr;
  }

  /// The name must be new.
  T& add(View name) {
    auto member = make_node<Member>();
    member->name = name;
    T& object = member->object;
    members_.insert(hash_of(name), std::move(member));
    return object;
  }
  T& edit_or_add(View name) {
    T* known = edit(name);
    return known ? *known : add(name);
  }
  void erase(View name) { members_.take(hash_of(name), named(name)); }

  /// Calls `visit(name, object)` in order of name.
  void for_each(auto visit) const {
    std::vector<const Member*> sorted;
    sorted.reserve(size());
    members_.for_each([&](uint64_t /*hash*/, const Member& member) { sorted.push_back(&member); });
    std::ranges::sort(sorted, {}, &Member::name);
    for (const Member* member : sorted) visit(View{member->name}, member->object);
  }

  /// Calls `visit(object)` in an order that must not decide an effect.
  void for_each_unordered(auto visit) const {
    members_.for_each([&](uint64_t /*hash*/, const Member& member) { visit(member.object); });
  }

  void save(Writer& writer) const {
    writer(size());
    for_each([&](View name, const T& object) { writer(name, object); });
  }
  void load(Reader& reader) {
    for (size_t left = reader.take_count(); left > 0; --left) reader(add(reader.take<View>()));
  }

 private:
  struct Member final : Node {
    Member* clone() const override { return new Member{*this}; }

    Bytes name;
    T object;
  };

  static uint64_t hash_of(View name) { return hash_bytes(name, table_seed); }
  static auto named(View name) {
    return [name](const Member& member) { return member.name == name; };
  }

  NodeTable<Member> members_;
};

}  // namespace millrace::streams
