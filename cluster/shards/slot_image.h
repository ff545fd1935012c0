#pragma once

#include <deque>

#include "broker/keyspace/slot_walk.h"
#include "broker/store/page.h"

namespace millrace::cluster {

/// The databases of a cluster: the one that clients use, and its limits.
constexpr std::array<int, 2> slotted_databases{0, shadow_database(0)};

/// Those of `among` in which there is a key or a limit.
SlotSet slots_in_use(const Keyspace& keyspace, const SlotSet& among);

/// Some slots' values at one instant, told as the effects that make them again. It is a snapshot, whose pages go as
/// they are, so it needs no code for any type. Spilled pages are read one at a time.
class SlotImage final : private PageSink {
 public:
  SlotImage(Keyspace& keyspace, const SlotSet& slots);

  bool is_done() const { return !current_ && values_.empty() && walk_.is_done() && next_table_ == tables_.size(); }
  /// Writes the next effect, or finds a few more values.
  void step(Writer& effects);

 private:
  Address store(const Page& page) override;
  void find_values();

  SlotSet slots_;
  std::array<NodeTable<Value>, slotted_databases.size()> tables_;
  size_t next_table_ = 1;
  SlotWalk walk_{slots_};
  std::vector<const Value*> values_;

  const Value* current_ = nullptr;
  Buffer index_;
  std::deque<const Page*> pages_;  // Those of the current value that have yet to go.
  Buffer page_;
};

}  // namespace millrace::cluster
