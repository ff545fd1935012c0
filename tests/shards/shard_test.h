#pragma once

#include "cluster/shards/effects.h"
#include "tests/cluster/world_test.h"

namespace millrace::test {

/// A cluster of two shards. `a` leads the group g, which has the upper half of the slots, and `d` leads the group h.
/// The slot that moves is that of {foo}. The list `q` stays in g, and `bar` in h.
class ShardTest : public GroupTest {
 protected:
  static constexpr View cluster_name = "main";
  static constexpr View other_group = "h";
  static constexpr View moved_to_a = "-MOVED 12182 a:1";
  static constexpr View moved_to_d = "-MOVED 12182 d:1";
  static constexpr View try_again = "-TRYAGAIN The slot is moving to another shard";
  static constexpr View cross_slot = "-CROSSSLOT Keys in request don't hash to the same slot";

  /// Where a move can be kept waiting.
  enum class Stage : uint8_t {
    snapshot,  // It is taken, and none of it has been sent.
    log,       // The target has the snapshot, and the source still serves the slot.
    change,    // Both have done their parts, and etcd has yet to make the change.
  };

  void SetUp() override;
  /// All that SetUp does, but for making the map.
  void start_shards();
  static cluster::SlotMap halves();

  cluster::SlotMap map() const { return world.records_of_cluster(cluster_name).map.value(); }
  void write(const cluster::SlotMap& next);
  /// To the shard that does not have them.
  void begin_move(View slots = "12182");
  void hold_move_at(Stage stage, View slots = "12182");
  /// Lifts what holds it, and waits until nothing is left of it. Gives the reason for a rollback, or else nothing.
  Bytes finish_move(Place place = Place::current());
  Bytes move(View slots = "12182", Place place = Place::current());
  void settle_shards(Place place = Place::current());

  /// Each request must succeed.
  void run_all(const Machine& machine, std::initializer_list<View> requests);
  /// Adds so many strings of 256 KiB to the list {foo}ballast.
  void add_ballast(int count);
  static void limit_memory(Machine& machine, size_t bytes, EvictionPolicy policy = {});
  Client read_from(const Machine& follower);
  Machine& leader(View name) { return *world.leader_of(name); }
  static cluster::Passages passages_of(Machine& machine);
  /// How many keys and limits a machine has in the slot of {foo}, served or not.
  static size_t stored_in_slot(Machine& machine);
  /// Checks that the list is on all machines of the slot's owner that are up, and that the rest have nothing of the
  /// slot.
  void expect_jobs_only_in(View owner, View jobs, Place place = Place::current());

  Machine& d = world.add_machine("d:1", other_group);
  Machine& e = world.add_machine("e:1", other_group);
  Machine& f = world.add_machine("f:1", other_group);
};

}  // namespace millrace::test
