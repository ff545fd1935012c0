#include "cluster/shards/plan.h"

#include <gmock/gmock.h>

#include <random>

namespace millrace::cluster {
namespace {

using Spelled = std::map<Bytes, Bytes>;

Claims slots_by_group(const Spelled& spelled) {
  Claims groups;
  for (const auto& [group, text] : spelled) groups[group] = parse_slots(text).value();
  return groups;
}

SlotMap map_with(const Spelled& spelled) { return {.groups = slots_by_group(spelled)}; }

Spelled spelled(const SlotMap& map) {
  Spelled groups;
  for (const auto& [group, slots] : map.groups) groups[group] = spell_slots(slots);
  return groups;
}

// Makes every move, and checks that each is sound and brings the end nearer by its size.
SlotMap shared_out(SlotMap map, const Sharing& sharing, size_t most) {
  size_t left = count_slots_to_move(map, sharing);
  while (const auto move = next_move(map, sharing, most)) {
    EXPECT_TRUE(sharing.givers.contains(move->from) && sharing.takers.contains(move->to));
    EXPECT_TRUE((move->slots & ~map.slots_of(move->from)).none());
    EXPECT_TRUE(move->slots.any() && move->slots.count() <= most);
    map = map.with_move(move->from, move->to, move->slots).with_move_done();
    left -= move->slots.count();
    EXPECT_EQ(count_slots_to_move(map, sharing), left);
    if (testing::Test::HasFailure()) break;
  }
  EXPECT_EQ(left, 0);
  return map;
}

TEST(SlotPlan, ANewClusterHasOneRangeForEachGroup) {
  const SlotMap map = with_all_assigned({}, {}, {"a", "b", "c"});
  EXPECT_EQ(spelled(map), (Spelled{{"a", "0-5461"}, {"b", "5462-10922"}, {"c", "10923-16383"}}));
  EXPECT_EQ(map.version, 1);
  EXPECT_FALSE(next_move(map, {{"a", "b", "c"}, {"a", "b", "c"}}, 256));
}

TEST(SlotPlan, AThirdGroupGrowsBetweenTheOtherTwo) {
  const SlotMap map =
      shared_out(map_with({{"a", "0-8191"}, {"b", "8192-16383"}}), {{"a", "b", "c"}, {"a", "b", "c"}}, 256);
  EXPECT_EQ(spelled(map), (Spelled{{"a", "0-5460"}, {"b", "10922-16383"}, {"c", "5461-10921"}}));
}

TEST(SlotPlan, ADrainMovesNoOtherGroupsSlots) {
  const SlotMap map = map_with({{"a", "0-99"}, {"b", "100-299"}, {"c", "300-16383"}});
  EXPECT_EQ(spelled(shared_out(map, {{"b"}, {"a", "c"}}, 64)),
            (Spelled{{"a", "0-299"}, {"b", ""}, {"c", "300-16383"}}));
  EXPECT_FALSE(next_move(map, {{"b"}, {}}, 64));
}

TEST(SlotPlan, ScatteredSlotsGoInOneMove) {
  const auto move = next_move(map_with({{"a", "1,3,5-7"}}), {{"a"}, {"b"}}, 256);
  EXPECT_EQ(spell_slots(move.value().slots), "1,3,5-7");
}

TEST(SlotPlan, WithNoMapTheGroupsThatHaveKeysGetEverySlot) {
  EXPECT_EQ(spelled(with_all_assigned({}, slots_by_group({{"b", "7,9000"}}), {"a", "b"})), (Spelled{{"b", "0-16383"}}));
  EXPECT_EQ(spelled(with_all_assigned({}, slots_by_group({{"a", "7,50"}, {"b", "9000"}}), {"a", "b", "c"})),
            (Spelled{{"a", "0-8999"}, {"b", "9000-16383"}}));
}

TEST(SlotPlan, AClaimCountsOnlyForAFreeSlot) {
  const SlotMap map = map_with({{"a", "0-9999"}});
  const Claims claims = slots_by_group({{"a", "12000"}, {"b", "5"}, {"c", "5"}});
  EXPECT_FALSE(find_conflict(map, claims));
  EXPECT_EQ(spelled(with_all_assigned(map, claims, {"a", "b"})),
            (Spelled{{"a", "0-9999,12000"}, {"b", "10000-11999,12001-16383"}}));
}

TEST(SlotPlan, PreferenceSettlesAConflictInItsOrder) {
  const Claims claims = slots_by_group({{"a", "1-3"}, {"b", "3-5"}, {"c", "5-6"}});
  const Conflict conflict = find_conflict({}, prefer(claims, {"a"})).value();
  EXPECT_EQ(conflict.one + conflict.other + spell_slots(conflict.slots), "bc5");
  EXPECT_EQ(prefer(claims, {"c", "b"}), slots_by_group({{"a", "1-2"}, {"b", "3-4"}, {"c", "5-6"}}));
}

TEST(SlotPlan, AStoppedGroupIsStillKnownAndSoIsAForcedOne) {
  const GroupRecords group{.state = GroupState{.epoch = 3, .cluster = "main"}};
  const Entries entries{{"groups/a/state", {group.state->encode(), 1}},
                        {"groups/b/state", {group.forced_on("127.0.0.1:1/x").encode(), 2}},
                        {"groups/c/state", {GroupState{.cluster = "other"}.encode(), 3}}};
  EXPECT_THAT(ClusterRecords::read(entries, "main").groups, testing::ElementsAre(testing::Key("a"), testing::Key("b")));
}

TEST(SlotPlan, AnyMapIsEvenedOutWithTheFewestSlotsMovedAndFewNewRanges) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random{seed};
    const size_t group_count = 2 + (random() % 6);
    const auto any_group = [&] { return std::to_string(random() % group_count); };
    SlotMap before;
    for (size_t slot = 0; slot < slot_count;) {
      SlotSet& slots = before.groups[any_group()];
      for (size_t length = 1 + (random() % 4000); length > 0 && slot < slot_count; --length) slots.set(slot++);
    }
    Sharing sharing{.takers = {any_group()}};
    for (size_t group = 0; group < group_count; ++group) {
      sharing.givers.insert(std::to_string(group));
      if (random() % 4 != 0) sharing.takers.insert(std::to_string(group));
    }
    const SlotMap after = shared_out(before, sharing, 500 + (random() % 2000));

    // A taker can keep an even share, and some of them one slot more.
    const size_t share = slot_count / sharing.takers.size();
    size_t kept = 0;
    size_t keepable = 0;
    size_t above_share = 0;
    size_t total = 0;
    size_t old_ranges = 0;
    size_t new_ranges = 0;
    for (const auto& [group, slots] : before.groups) old_ranges += ranges_of(slots).size();
    for (const Bytes& group : sharing.takers) {
      const SlotSet slots = after.slots_of(group);
      EXPECT_THAT(slots.count(), testing::AnyOf(share, share + 1));
      total += slots.count();
      kept += (slots & before.slots_of(group)).count();
      keepable += std::min(share, before.slots_of(group).count());
      above_share += before.slots_of(group).count() > share ? 1 : 0;
      new_ranges += ranges_of(slots).size();
    }
    EXPECT_EQ(total, slot_count);
    EXPECT_TRUE(after.assigned().all());
    EXPECT_EQ(kept, keepable + std::min(above_share, slot_count % sharing.takers.size()));
    EXPECT_EQ(count_slots_to_move(before, sharing), slot_count - kept);
    EXPECT_LT(new_ranges, old_ranges + (2 * group_count));
  }
}

}  // namespace
}  // namespace millrace::cluster
