#pragma once

#include "broker/store/table.h"
#include "streams/pending.h"

namespace millrace::streams {

/// An entry that waits for an earlier one with the same ORDERBY value.
struct Parked {
  Id id;
  OrderKey order_key = unordered;
  size_t size = 0;

  void serialize(auto& archive) { archive(id, order_key, size); }
};

/// Keeps the entries of each ORDERBY value in line: one is pending and has taken the value, and the rest are parked.
/// Copying one takes constant time.
class Parking {
 public:
  /// A group reads no further ahead than this.
  static constexpr size_t capacity = 100'000;

  size_t size() const { return rows_.size(); }
  bool empty() const { return rows_.empty(); }
  bool is_full() const { return size() >= capacity; }
  size_t bytes() const { return bytes_; }
  bool contains(Id id) const { return is_at(seek(rows_, id), id); }
  /// It must not be empty.
  Id first_id() const { return Id::unpack(rows_.front().data()); }
  void for_each(absl::FunctionRef<void(const Parked&)> visit) const;

  bool is_taken(OrderKey key) const { return taken_.find(bytes_of(key)).has_value(); }
  /// Whether a later entry of this value must wait.
  bool blocks(OrderKey key) const { return key != unordered && (is_taken(key) || first_in_line(key)); }
  /// The oldest parked entry whose turn has come.
  std::optional<Parked> first_free() const;
  size_t count_free() const { return free_.size(); }

  /// These do nothing if it is so already.
  void park(const Parked& entry);
  void unpark(Id id);
  void take(OrderKey key);
  void give_back(OrderKey key);
  /// Forgets the parked entries. Values stay taken.
  void clear();

  void save(Writer& writer) const { writer(rows_, lines_, free_, taken_, bytes_); }
  void load(Reader& reader) { reader(rows_, lines_, free_, taken_, bytes_); }

 private:
  std::optional<Id> first_in_line(OrderKey key) const;
  void change_line(OrderKey key, absl::FunctionRef<void()> change);

  Tree rows_;   // A packed id, its key and its size.
  Tree lines_;  // A key and a packed id.
  Tree free_;   // The packed id of the first in each line whose value is not taken.
  Table taken_;
  size_t bytes_ = 0;
};

}  // namespace millrace::streams
