#pragma once

#include "streams/id_tree.h"

namespace millrace::streams {

/// What ACKED trimming has learnt, so that it does not look at the same pending entries on every XADD: some group
/// needs each entry up to `through`, unless its id has been released since. It is volatile, and only saves time.
class Spared {
 public:
  Id through() const { return state_ ? state_->through : Id{}; }
  void extend_to(Id id) {
    if (!state_) state_ = make_node<State>();
    state_.edit().through = id;
  }

  /// Call it when a group stops needing one id.
  void release(Id id) {
    if (!state_ || id > state_->through || is_at(seek(state_->released, id), id)) return;
    state_.edit().released.insert_sorted(PackedId{id}.view());
  }
  /// Call it when a group may have stopped needing many, or ids may be used again.
  void forget() { state_ = {}; }

  /// Removes the lowest released id, if it is no higher than `last`.
  std::optional<Id> take_released(Id last) {
    if (!state_ || state_->released.empty()) return std::nullopt;
    const Id id = Id::unpack(state_->released.front().data());
    if (id > last) return std::nullopt;
    state_.edit().released.erase(0, 1);
    return id;
  }

 private:
  struct State final : Node {
    State* clone() const override { return new State{*this}; }

    Id through;
    Tree released;  // Packed ids.
  };

  Ref<State> state_;
};

}  // namespace millrace::streams
