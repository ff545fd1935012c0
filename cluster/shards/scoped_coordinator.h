#pragma once

#include "cluster/shards/slot_map.h"

namespace millrace::cluster {

/// One group's part of a cluster's keys. The group and the cluster are then always seen at the same revision.
class ScopedCoordinator final : public Coordinator {
 public:
  ScopedCoordinator(Coordinator& whole, View group) : whole_{whole}, scope_{scope_of(group)} {}

  /// Whether the whole has changed since the last call.
  bool take_change() { return std::exchange(has_changed_, false); }

  bool poll() override {
    if (!whole_.poll()) return false;
    if (const Entries* all = whole_.entries()) entries_ = entries_in(*all, scope_);
    return has_changed_ = true;
  }
  void keep_alive() override { whole_.keep_alive(); }
  const Entries* entries() const override { return entries_ ? &*entries_ : nullptr; }
  bool is_reachable() const override { return whole_.is_reachable(); }
  void announce(Bytes key, Bytes value) override { whole_.announce(scope_ + key, std::move(value)); }
  void propose(Change change) override {
    Change scoped;
    for (const auto& [key, revision] : change.expected) scoped.expected[scope_ + key] = revision;
    for (const auto& [key, value] : change.writes) scoped.writes[scope_ + key] = value;
    whole_.propose(std::move(scoped));
  }
  bool is_proposing() const override { return whole_.is_proposing(); }

 private:
  Coordinator& whole_;
  Bytes scope_;
  std::optional<Entries> entries_;
  bool has_changed_ = false;
};

}  // namespace millrace::cluster
