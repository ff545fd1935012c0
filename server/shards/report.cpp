#include <nlohmann/json.hpp>

#include "server/group/output.h"
#include "server/group/report.h"
#include "server/shards/orders.h"

namespace millrace::shards {
namespace {

using group::or_null;
using group::say;
using group::Verdict;

struct GroupFindings {
  Bytes name;
  Verdict verdict;
  Bytes leader;
  SlotSet slots;
  SlotSet stray;
  bool is_drained;
};

std::vector<GroupFindings> groups_in(const ClusterRecords& records, const SlotMap& map) {
  cluster::Claims claims = claims_in(records);
  std::vector<GroupFindings> groups;
  for (const auto& [name, keys] : records.groups) {
    Verdict verdict = group::judge(keys);
    if (verdict.health != group::down && keys.state && keys.state->cluster != records.name) {
      verdict = {group::down, "Its leader was not started with this --cluster"};
    }
    groups.push_back({name, verdict, cluster::address_of(group::leader_in(keys).value_or("")), map.slots_of(name),
                      claims[name], map.drained.contains(name)});
  }
  return groups;
}

Verdict judge_cluster(const SlotMap& map, const std::vector<GroupFindings>& groups) {
  if (groups.empty()) return {group::down, "etcd knows no group of a cluster of this name"};
  if (const size_t free = slot_count - map.assigned().count(); free > 0) {
    return {group::down, fmt::format("{} slots have no owner; `millrace cluster rebalance` gives them one", free)};
  }
  Verdict verdict{group::healthy};
  for (const GroupFindings& each : groups) {
    const group::Health health = each.verdict.health;
    if (health == group::down && each.slots.any())
      return {health, fmt::format("The slots of {} are not served", each.name)};
    if (each.stray.any()) verdict = {group::degraded, each.name + " has keys that are not served"};
    if (health != group::healthy && (each.slots.any() || !each.is_drained)) {
      verdict = {group::degraded, fmt::format("The group {} is {}", each.name, health.name)};
    }
  }
  return verdict;
}

nlohmann::ordered_json as_report(const Bytes& name, const SlotMap& map, const std::vector<GroupFindings>& groups,
                                 const Verdict& verdict) {
  using cluster::spell_slots;
  nlohmann::ordered_json report{{"cluster", name},
                                {"health", verdict.health.name},
                                {"reason", or_null(verdict.reason)},
                                {"version", map.version},
                                {"free_slots", spell_slots(~map.assigned())},
                                {"move", nullptr},
                                {"failure", or_null(map.failure)},
                                {"groups", nlohmann::ordered_json::array()}};
  if (const auto& move = map.move) {
    report["move"] = {{"from", move->from}, {"to", move->to}, {"slots", spell_slots(move->slots)}};
  }
  for (const GroupFindings& each : groups) {
    report["groups"].push_back({{"group", each.name},
                                {"health", each.verdict.health.name},
                                {"reason", or_null(each.verdict.reason)},
                                {"leader", or_null(each.leader)},
                                {"drained", each.is_drained},
                                {"slot_count", each.slots.count()},
                                {"slots", spell_slots(each.slots)},
                                {"stray_slots", spell_slots(each.stray)}});
  }
  return report;
}

void print_groups(const std::vector<GroupFindings>& groups) {
  std::vector<std::vector<Bytes>> rows{{"GROUP", "HEALTH", "LEADER", "SLOTS", "RANGES"}};
  for (const GroupFindings& each : groups) {
    rows.push_back({each.name + (each.is_drained ? " (drained)" : ""), Bytes{each.verdict.health.name},
                    each.leader.empty() ? "-" : each.leader, std::to_string(each.slots.count()), abridge(each.slots)});
  }
  group::say_table(rows);
  for (const GroupFindings& each : groups) {
    if (!each.verdict.reason.empty()) say("{}: {}", each.name, each.verdict.reason);
    if (each.stray.any()) say("{} claims slots that the map does not give it: {}", each.name, abridge(each.stray));
  }
}

}  // namespace

int print_status(const ClusterRecords& records, bool as_json) {
  const SlotMap map = records.map.value_or(SlotMap{});
  const std::vector<GroupFindings> groups = groups_in(records, map);
  const Verdict verdict = judge_cluster(map, groups);
  if (as_json) {
    say("{}",
        as_report(records.name, map, groups, verdict).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace));
    return verdict.health.exit_status;
  }
  say("The cluster {} is {}", records.name, verdict.health.name);
  if (!verdict.reason.empty()) say("{}", verdict.reason);
  if (!groups.empty()) print_groups(groups);
  if (map.move) say("Slots {} are moving from {} to {}", abridge(map.move->slots), map.move->from, map.move->to);
  if (!map.failure.empty()) say("The last move was rolled back: {}", map.failure);
  return verdict.health.exit_status;
}

}  // namespace millrace::shards
