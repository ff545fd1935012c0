#pragma once

#include "streams/effects.h"

// The effects that only groups with a policy, or streams with a limit, have.
namespace millrace::streams {

/// ORDERBY must stay as it is unless nothing is pending or parked.
struct SetPolicy {
  static constexpr uint8_t id = 58;
  View group;
  std::optional<Policy> policy;

  void apply(Stream& stream) const {
    Group& changed = *stream.groups.edit(group);
    changed.set_policy(policy);
    stream.spared.forget();
    stream.wakeups.set(group, changed, 0);
  }
  static View event() { return "qpolicy"; }
  void serialize(auto& archive) { archive(repeated(group), policy); }
};

/// Moves a group on, past entries that other effects deal with.
struct Advance {
  static constexpr uint8_t id = 59;
  static constexpr bool is_bookkeeping = true;
  View group;
  Progress progress;

  void apply(Stream& stream) const { stream.groups.edit(group)->progress = progress; }
  void serialize(auto& archive) { archive(repeated(group), progress); }
};

struct Park {
  static constexpr uint8_t id = 60;
  static constexpr bool is_bookkeeping = true;
  View group;
  Parked entry;

  void apply(Stream& stream) const { stream.groups.edit(group)->edit_supervision()->parking.park(entry); }
  void serialize(auto& archive) { archive(repeated(group), entry); }
};

/// Adds to a group's counts of the entries that have ended without an acknowledgement.
struct Tally {
  static constexpr uint8_t id = 61;
  static constexpr bool is_bookkeeping = true;
  View group;
  uint64_t dead = 0;
  uint64_t lost = 0;

  void apply(Stream& stream) const {
    Supervision& supervision = *stream.groups.edit(group)->edit_supervision();
    supervision.dead += dead;
    supervision.lost += lost;
  }
  void serialize(auto& archive) { archive(repeated(group), dead, lost); }
};

/// Removes an entry that every group has acknowledged.
struct DeleteConsumed {
  static constexpr uint8_t id = 62;
  static constexpr bool is_bookkeeping = true;
  Id entry;

  void apply(Stream& stream) const { stream.erase_consumed(entry); }
  static View event() { return "xdel"; }
  void serialize(auto& archive) { archive(entry); }
};

}  // namespace millrace::streams
