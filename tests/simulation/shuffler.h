#pragma once

#include "tests/simulation/ledger.h"
#include "tests/world/world.h"

namespace millrace::test {

/// Plays an operator who keeps moving the ledgers' slots from shard to shard, and checks where their keys lie.
class Shuffler {
 public:
  static constexpr View cluster_name = "main";

  /// Makes the map.
  Shuffler(sim::World& world, const std::list<Ledger>& ledgers, Tally& tally);

  /// Returns false if one is under way.
  bool begin_move();
  Bytes owner_of(const Ledger& ledger);
  /// Whether the last move has ended, and no machine has anything left to do for it.
  bool is_at_rest();

  /// What must hold of any machine that could lead next. Throws SimulationFailure.
  void check_slots(sim::Machine& machine);
  /// The same, but only once for each version of the map.
  void check_member(sim::Machine& machine);

 private:
  const cluster::SlotMap& map();

  sim::World& world_;
  const std::list<Ledger>& ledgers_;
  Tally& tally_;
  cluster::SlotMap map_{.token = 1, .version = 1};
  int64_t revision_ = 0;  // Of that map.
  std::set<const sim::Machine*> checked_;
};

}  // namespace millrace::test
