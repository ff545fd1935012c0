#pragma once

#include "delay/sorted_set.h"

namespace millrace::delay {

/// The member must be new.
struct Add {
  static constexpr uint8_t id = 70;
  Entry entry;

  void apply(SortedSet& set) const { set.add(entry); }
  void serialize(auto& archive) { archive(entry.score, entry.member); }
};

/// The member must exist. It keeps its action, whose score now counts as set by hand.
struct Rescore {
  static constexpr uint8_t id = 71;
  Entry entry;

  void apply(SortedSet& set) const { set.rescore(entry); }
  void serialize(auto& archive) { archive(entry.score, entry.member); }
};

/// The member must exist.
struct Remove {
  static constexpr uint8_t id = 72;
  View member;

  void apply(SortedSet& set) const { set.erase(member); }
  static View event() { return "zrem"; }
  void serialize(auto& archive) { archive(member); }
};

struct RemoveRanks {
  static constexpr uint8_t id = 73;
  Ranks ranks;

  void apply(SortedSet& set) const { set.erase(ranks); }
  void serialize(auto& archive) { archive(ranks.first, ranks.count); }
};

/// Adds or replaces a member, with an action.
struct Schedule {
  static constexpr uint8_t id = 74;
  Entry entry;
  View action;
  uint64_t serial;  // Of an id that the broker chose, or else zero.

  void apply(SortedSet& set) const { set.schedule(entry, action, serial); }
  static View event() { return "zadd"; }
  void serialize(auto& archive) { archive(entry.score, entry.member, action, serial); }
};

/// Moves an action to another lane.
struct Hold {
  static constexpr uint8_t id = 75;
  View member;
  View lane;

  void apply(SortedSet& set) const { set.hold(member, lane); }
  void serialize(auto& archive) { archive(member, lane); }
};

/// Makes every member inert.
struct DropActions {
  static constexpr uint8_t id = 76;

  static void apply(SortedSet& set) { set.drop_actions(); }
  void serialize(auto& /*archive*/) {}
};

/// Moves a recurring action to another tick. The member must have one.
struct Reschedule {
  static constexpr uint8_t id = 77;
  Entry entry;
  View rule;

  void apply(SortedSet& set) const { set.reschedule(entry, rule); }
  static View event() { return "zadd"; }
  void serialize(auto& archive) { archive(entry.score, entry.member, rule); }
};

/// Records the time from which recurring scores were computed, so that a restart can tell if the clock has gone back.
struct NoteTime {
  static constexpr uint8_t id = 78;
  static constexpr bool is_bookkeeping = true;
  Millis time;

  void apply(SortedSet& set) const { set.set_computed_at(time); }
  void serialize(auto& archive) { archive(time); }
};

/// Removes the members whose actions were the first of the main lane.
struct RemoveDelivered {
  static constexpr uint8_t id = 79;
  size_t count;

  void apply(SortedSet& set) const { set.erase_first_scheduled(count); }
  void serialize(auto& archive) { archive(count); }
};

}  // namespace millrace::delay
