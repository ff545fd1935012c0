#pragma once

#include "delay/corrector.h"
#include "delay/holds.h"

namespace millrace::delay {

class Action;

/// Delivers the actions that are due, and holds those that cannot go through.
class Courier {
 public:
  Courier(Engine& engine, Zones& zones);

  /// Holds messages for channels during the next few seconds, so that subscribers can connect again.
  void close_channels();
  /// Does a few dozen deliveries at most.
  void serve(const Write<SortedSet>& set);

 private:
  /// Why an action cannot go through, and the lane in which it is to wait.
  struct Obstacle {
    Bytes lane;
    Bytes reason;  // Empty if it is behind older messages.
  };

  size_t deliver_run(const Write<SortedSet>& set);
  bool step(const Write<SortedSet>& set);
  void retry(const Write<SortedSet>& set, View lane);
  void reconsider(const Write<SortedSet>& set, View lane, View member);
  void deliver_or_hold(const Write<SortedSet>& set, const Agenda::Item& item, View lane);
  std::optional<Obstacle> deliver(const Write<SortedSet>& set, const Agenda::Item& item, const Action& action);
  std::optional<Obstacle> deliver_by_rule(const Write<SortedSet>& set, const Agenda::Item& item, const Action& action);
  std::optional<Obstacle> send(const Write<SortedSet>& set, const Agenda::Item& item, const Action& action,
                               std::span<const View> words);
  bool is_due(const Agenda::Item& item) const;
  void await(const Write<SortedSet>& set, const Obstacle& obstacle, const limits::Claim& claim);
  Holds holds_of(const Write<SortedSet>& set) { return {lines_, set}; }
  void end_holds_if_none(const Write<SortedSet>& set);

  Engine& engine_;
  limits::HeldLines& lines_;
  Zones& zones_;
  Corrector corrector_;
  Instant channels_open_;
};

}  // namespace millrace::delay
