#include "server/shards/directory.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <thread>

#include "server/group/directory.h"

namespace millrace::shards {
namespace {

constexpr std::chrono::seconds patience_with_a_member{2};
constexpr std::chrono::milliseconds shortest_rest{2};
constexpr std::chrono::milliseconds longest_rest{100};

}  // namespace

using cluster::etcd::Client;

Directory::Directory(cluster::EtcdOptions options, Bytes cluster, Duration patience, bool is_dry_run)
    : cluster_{std::move(cluster)},
      patience_{patience},
      endpoints_{std::move(options)},
      client_{endpoints_, Bytes{ClusterRecords::prefix}, patience_with_a_member},
      is_dry_run_{is_dry_run} {}

ClusterRecords Directory::read() {
  const Instant deadline = std::chrono::steady_clock::now() + patience_;
  for (bool has_warned = false;; std::this_thread::sleep_for(longest_rest)) {
    try {
      cluster::Entries entries = client_.on_any_member(&Client::read).entries;
      has_answered_ = true;
      for (const auto& [key, entry] : pretended_) entries[key] = entry;
      ClusterRecords records = ClusterRecords::read(entries, cluster_);
      if (is_dry_run_ && records.map && records.map->move) records.map = records.map->with_move_done();
      return records;
    } catch (const cluster::etcd::Error& error) {
      if (!has_answered_ || std::chrono::steady_clock::now() > deadline) throw;
      if (!std::exchange(has_warned, true)) spdlog::warn("waiting for etcd at {}", error.what());
    }
  }
}

bool Directory::write(const cluster::Change& change) {
  if (is_dry_run_) {
    for (const auto& [key, value] : change.writes) pretended_[key] = {value.value(), 1};
    return true;
  }
  const Instant deadline = std::chrono::steady_clock::now() + patience_;
  for (;; std::this_thread::sleep_for(longest_rest)) {
    try {
      return client_.on_any_member([&](Client& client) { return client.commit(change); }).is_made;
    } catch (const cluster::etcd::Error& error) {
      if (error.kind != cluster::etcd::Error::Kind::failed || std::chrono::steady_clock::now() > deadline) throw;
    }
  }
}

ClusterRecords Directory::await(const std::function<bool(const ClusterRecords&)>& condition) {
  const Instant deadline = std::chrono::steady_clock::now() + patience_;
  for (auto rest = shortest_rest;; rest = std::min(rest + shortest_rest, longest_rest)) {
    ClusterRecords records = read();
    if (condition(records) || std::chrono::steady_clock::now() > deadline) return records;
    std::this_thread::sleep_for(rest);
  }
}

void Directory::edit_map(const std::function<void(const ClusterRecords&, SlotMap&)>& edit) {
  for (bool is_made = false; !is_made;) {
    const ClusterRecords records = read();
    SlotMap next = map_in(records);
    edit(records, next);
    if (next.encode() == records.map->encode()) return;
    next.version = records.map->version + 1;
    is_made = write(records.swap_map(next));
  }
}

const SlotMap& map_in(const ClusterRecords& records) {
  if (records.map) return *records.map;
  throw std::runtime_error{
      fmt::format("the cluster {} has no map of slots; `millrace cluster rebalance` makes one", records.name)};
}

const cluster::GroupRecords& group_in(const ClusterRecords& records, const Bytes& group) {
  if (records.groups.contains(group)) return records.groups.at(group);
  throw std::runtime_error{
      fmt::format("the cluster {} has no group {}; `millrace cluster status` lists them", records.name, group)};
}

bool is_ready(const ClusterRecords& records, const Bytes& group) {
  const auto found = records.groups.find(group);
  if (found == records.groups.end() || !group::is_serving(found->second)) return false;
  const cluster::GroupState& state = *found->second.state;
  return state.cluster == records.name && found->second.nodes.at(state.leader).claims != cluster::unsurveyed;
}

cluster::Claims claims_in(const ClusterRecords& records) {
  cluster::Claims claims;
  for (const auto& [name, keys] : records.groups) {
    const auto leader = group::leader_in(keys);
    SlotSet slots = cluster::parse_slots(leader ? keys.nodes.at(*leader).claims : "").value_or(SlotSet{});
    if (records.map) slots &= ~records.map->slots_of(name);
    if (slots.any()) claims[name] = slots;
  }
  return claims;
}

Bytes abridge(const SlotSet& slots) {
  constexpr size_t room = 48;
  Bytes text = cluster::spell_slots(slots);
  if (text.size() <= room) return text;
  return fmt::format("{},... ({} ranges)", text.substr(0, text.rfind(',', room)), cluster::ranges_of(slots).size());
}

}  // namespace millrace::shards
