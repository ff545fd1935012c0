#pragma once

#include "broker/keyspace/keyspace.h"

namespace millrace {

/// Goes through the keys of some slots, a few at a time, expired ones included. It needs `keys_have_slots`. The table
/// may change between steps: a key that is there throughout is visited once.
class SlotWalk {
 public:
  explicit SlotWalk(const SlotSet& slots) : slots_{slots} { find_slot(0); }

  bool is_done() const { return slot_ == slot_count; }
  HashSlot slot() const { return static_cast<HashSlot>(slot_); }
  void skip_slot() { find_slot(slot_ + 1); }

  void step(const NodeTable<Value>& values, auto visit) {
    const uint64_t last = first_hash_of(slot_ + 1) - 1;
    values.for_each_between(hash_, last, [&](uint64_t /*hash*/, const Value& value) { visit(value); });
    hash_ = values.next_range(hash_);
    if (hash_ - 1 >= last) find_slot(slot_ + 1);
  }

 private:
  static uint64_t first_hash_of(size_t slot) { return uint64_t{slot} << (64 - slot_bits); }

  void find_slot(size_t from) {
    for (slot_ = from; slot_ < slot_count && !slots_[slot_];) ++slot_;
    hash_ = first_hash_of(slot_);
  }

  SlotSet slots_;
  size_t slot_ = 0;
  uint64_t hash_ = 0;
};

}  // namespace millrace
