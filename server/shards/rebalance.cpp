// The subcommands that give out slots, or move them.

#include <fmt/format.h>

#include <random>

#include "server/group/output.h"
#include "server/group/report.h"
#include "server/shards/moves.h"
#include "server/shards/orders.h"

namespace millrace::shards {
namespace {

using Names = std::set<Bytes>;
using group::say;

Names groups_where(const ClusterRecords& records, const std::function<bool(const Bytes&)>& condition) {
  Names names;
  for (const auto& [name, keys] : records.groups) {
    if (condition(name)) names.insert(name);
  }
  return names;
}

Names ready_in(const ClusterRecords& records) { return groups_where(records, std::bind_front(is_ready, records)); }

Names undrained(Names groups, const SlotMap& map) {
  std::erase_if(groups, [&](const Bytes& group) { return map.drained.contains(group); });
  return groups;
}

// Those without a leader that should have one. While there is no map, any group may have keys.
Names awaited_in(const ClusterRecords& records) {
  return groups_where(records, [&](const Bytes& name) {
    if (is_ready(records, name)) return false;
    if (!records.map || records.map->slots_of(name).any()) return true;
    return !records.map->drained.contains(name) && !records.groups.at(name).nodes.empty();
  });
}

ClusterRecords await_groups(Directory& directory) {
  ClusterRecords records = directory.read();
  if (records.groups.empty()) {
    throw std::runtime_error{fmt::format("etcd knows no group of a cluster named {}", records.name)};
  }
  const Names awaited = awaited_in(records);
  if (awaited.empty()) return records;
  say("Waiting for a leader in {}", fmt::join(awaited, ", "));
  return directory.await([](const ClusterRecords& now) { return awaited_in(now).empty(); });
}

SlotMap assign(const ClusterRecords& records, const Names& groups, const std::vector<Bytes>& preferred) {
  if (const Names silent = awaited_in(records); !records.map && !silent.empty()) {
    throw std::runtime_error{
        fmt::format("no map is made while a group that may have keys has no leader as a shard: {}. Start its nodes "
                    "with --cluster, or see `millrace cluster forget`",
                    fmt::join(silent, ", "))};
  }
  std::random_device entropy;
  const SlotMap map = records.map.value_or(SlotMap{.token = std::uniform_int_distribution<uint64_t>{1}(entropy)});
  const cluster::Claims claims = cluster::prefer(claims_in(records), preferred);
  if (const auto conflict = find_conflict(map, claims)) {
    throw std::runtime_error{
        fmt::format("both {0} and {1} claim slots {2}. Choose with --prefer {0} or --prefer {1}; the other's keys in "
                    "them are then kept, but not served",
                    conflict->one, conflict->other, abridge(conflict->slots))};
  }
  const Names takers = undrained(groups, map);
  if (takers.empty()) throw std::runtime_error{"no group can take slots: each is drained, or has no leader"};
  return with_all_assigned(map, claims, takers);
}

// Gives the records that the slots were given out by, or that had none free.
ClusterRecords give_out_free_slots(Directory& directory, const server::ClusterTool& tool) {
  for (;;) {
    ClusterRecords records = await_groups(directory);
    for (const Bytes& group : tool.preferred) group_in(records, group);
    if (records.map && records.map->assigned().all()) return records;
    const SlotMap next = assign(records, ready_in(records), tool.preferred);
    if (!directory.write(records.swap_map(next))) continue;
    for (const auto& [group, slots] : next.groups) {
      const SlotSet given = records.map ? slots & ~records.map->slots_of(group) : slots;
      if (given.any()) say("{} {} slots {}", group, tool.is_dry_run ? "would get" : "gets", abridge(given));
    }
    return records;
  }
}

// A group that has once been counted is waited for, or each failover would send slots back and forth.
size_t share_out(Directory& directory, const server::ClusterTool& tool, Names& counted, const Names& only_from = {}) {
  return make_moves(directory, tool, [&](const ClusterRecords& records) {
    counted.merge(ready_in(records));
    std::erase_if(counted, [&](const Bytes& group) { return !records.groups.contains(group); });
    const cluster::Sharing sharing{only_from.empty() ? counted : only_from, undrained(counted, *records.map)};
    if (std::ranges::any_of(only_from, [&](const Bytes& group) { return !records.map->drained.contains(group); })) {
      throw std::runtime_error{"the group has been undrained meanwhile"};
    }
    if (sharing.takers.empty()) throw std::runtime_error{"no group can take slots: each is drained, or has no leader"};
    return Remainder{next_move(*records.map, sharing, tool.slots_per_move), count_slots_to_move(*records.map, sharing)};
  });
}

void say_moved(const server::ClusterTool& tool, size_t count) {
  say("{} {} slot{}", tool.is_dry_run ? "Would move" : "Moved", count, count == 1 ? "" : "s");
}

}  // namespace

int rebalance(Directory& directory, const server::ClusterTool& tool) {
  Names counted = ready_in(give_out_free_slots(directory, tool));
  say_moved(tool, share_out(directory, tool, counted));
  const ClusterRecords records = directory.read();
  int status = EXIT_SUCCESS;
  for (const auto& [group, keys] : records.groups) {
    const size_t count = map_in(records).slots_of(group).count();
    if (count == 0 && records.map->drained.contains(group)) continue;
    say("  {}: {} slots{}", group, count, counted.contains(group) ? "" : "; it was left out, since it has no leader");
    if (!counted.contains(group)) status = group::degraded.exit_status;
  }
  return status;
}

void drain(Directory& directory, const server::ClusterTool& tool) {
  const ClusterRecords first = directory.read();
  group_in(first, tool.group);
  Names counted = ready_in(map_in(first).slots_of(tool.group).any() ? await_groups(directory) : first);
  directory.edit_map([&](const ClusterRecords& records, SlotMap& map) {
    map.drained.insert(tool.group);
    map.groups.try_emplace(tool.group);
    if (!undrained(ready_in(records), map).empty()) return;
    throw std::runtime_error{fmt::format("{} is not drained, since no other group could take its slots", tool.group)};
  });
  say_moved(tool, share_out(directory, tool, counted, {tool.group}));
  if (tool.is_dry_run) return;
  say("{0} has no slots, and its nodes can be stopped. After that, `millrace cluster forget {0}` takes it off the list",
      tool.group);
  if (const auto claims = claims_in(directory.read()); claims.contains(tool.group)) {
    say("It still has stray keys, in slots {}", abridge(claims.at(tool.group)));
  }
}

void move_slots(Directory& directory, const server::ClusterTool& tool) {
  SlotSet left = tool.slots;
  say_moved(tool, make_moves(directory, tool, [&](const ClusterRecords& records) {
              const SlotMap& map = *records.map;
              group_in(records, tool.group);
              if (map.drained.contains(tool.group)) {
                throw std::runtime_error{fmt::format("{0} is drained; see `millrace cluster undrain {0}`", tool.group)};
              }
              if (const SlotSet free = left & ~map.assigned(); free.any()) {
                throw std::runtime_error{
                    fmt::format("slots {} have no owner; `millrace cluster rebalance` gives them one", abridge(free))};
              }
              left &= ~map.slots_of(tool.group);
              if (left.none()) return Remainder{};
              const Bytes from{map.owner_of(cluster::ranges_of(left).front().first)};
              const SlotMap wanted{.groups = {{from, left & map.slots_of(from)}}};
              return Remainder{next_move(wanted, {{from}, {tool.group}}, tool.slots_per_move), left.count()};
            }));
}

void give_out_trial_slots(const group::Layout& layout) {
  Directory directory{{{layout.etcd_url()}}, layout.cluster, std::chrono::seconds{server::ClusterTool{}.wait_seconds}};
  const Names groups{layout.groups.begin(), layout.groups.end() - static_cast<ptrdiff_t>(layout.spares)};
  for (ClusterRecords records = directory.read(); !records.map; records = directory.read()) {
    records = await_groups(directory);
    directory.write(records.swap_map(assign(records, groups, {})));
  }
}

}  // namespace millrace::shards
