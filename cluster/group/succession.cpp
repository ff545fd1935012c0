#include "cluster/group/succession.h"

#include <fmt/format.h>

#include <algorithm>

namespace millrace::cluster {
namespace {

using namespace std::chrono_literals;

constexpr Duration wait_for_news = 500ms;
constexpr Duration wait_for_better_node = 1500ms;
constexpr int most_backoff_doublings = 4;

const Presence* presence_of(const GroupRecords& records, const MemberId& member) {
  const auto found = records.nodes.find(member);
  return found == records.nodes.end() ? nullptr : &found->second;
}

// What it says of an earlier epoch may be out of date.
bool is_seeking(const Presence& node, const GroupState& state) {
  return node.phase == Phase::seeking && node.epoch >= state.epoch;
}

bool comes_before(const MemberId& one, const Presence& its, const MemberId& other, const Presence& others) {
  return std::tie(its.log_epoch, its.position, other) > std::tie(others.log_epoch, others.position, one);
}

bool any_other(const GroupRecords& records, const MemberId& self, auto is_wanted) {
  return std::ranges::any_of(records.nodes,
                             [&](const auto& node) { return node.first != self && is_wanted(node.second); });
}

// A node that brings data must be the one, and none may start afresh what etcd has merely forgotten.
bool may_found(const GroupRecords& records, const MemberId& self) {
  const Presence& own = records.nodes.at(self);
  if (records.state_revision != 0 || records.nodes.size() < 2 || own.has_joined) return false;
  return !any_other(records, self, [&](const Presence& other) {
    return other.has_joined || other.phase != Phase::seeking || (other.has_keys && !own.has_keys);
  });
}

}  // namespace

// A tear is usually a write that was never acknowledged, but it may be damage to one that was. If every member has one,
// as after a loss of power, the longest log lacks a committed batch only if that was damaged on all of them.
bool is_eligible(const GroupRecords& records, const MemberId& self) {
  const Presence& own = records.nodes.at(self);
  if (!records.state || !records.state->in_sync.contains(self)) return false;
  const GroupState& state = *records.state;
  if (!state.cluster.empty() && own.cluster != state.cluster) return false;
  if (own.epoch > state.epoch) return false;  // What etcd has is older than what this node has seen.
  return !own.is_torn || std::ranges::all_of(state.in_sync, [&](const MemberId& member) {
    const Presence* other = presence_of(records, member);
    return member == self ||
           (other && is_seeking(*other, state) && other->is_torn && comes_before(self, own, member, *other));
  });
}

std::optional<Duration> wait_before_claim(const GroupRecords& records, const MemberId& self, int failed_reigns) {
  const Presence& own = records.nodes.at(self);
  if (own.phase != Phase::seeking) return std::nullopt;
  // Nodes that are started together should all have heard of the one with the data.
  if (may_found(records, self)) return own.has_keys ? Duration{} : wait_for_news;
  if (!is_eligible(records, self)) return std::nullopt;
  const GroupState& state = *records.state;

  Duration wait{};
  const Presence* leader = presence_of(records, state.leader);
  if (leader && (leader->epoch < state.epoch || leads(leader->phase))) {
    const bool has_died = own.was_refused && any_other(records, self, [&](const Presence& other) {
                            return is_seeking(other, state) && other.was_refused;
                          });
    const bool is_cut_off = leader->phase == Phase::stalled &&
                            any_other(records, self, [&](const Presence& other) { return is_seeking(other, state); });
    if (!has_died && !is_cut_off) return std::nullopt;
    if (!has_died) wait = 1s * ((1 << std::min(failed_reigns, most_backoff_doublings)) - 1);
  }

  Duration deference{};
  for (const MemberId& member : state.in_sync) {
    const Presence* rival = presence_of(records, member);
    if (member == self || !rival || leads(rival->phase) || rival->phase == Phase::halted) continue;
    if (!is_seeking(*rival, state)) {
      deference = std::max(deference, wait_for_news);
    } else if (!rival->is_torn && comes_before(member, *rival, self, own)) {
      deference = wait_for_better_node;
    }
  }
  return wait + deference;
}

Bytes explain_vacancy(const GroupRecords& records) {
  constexpr View way_out = "`millrace group force` makes a node lead with the data that it has";
  if (!records.state) {
    const bool is_forgotten = records.state_revision != 0 || any_other(records, {}, std::mem_fn(&Presence::has_joined));
    if (is_forgotten) return fmt::format("etcd has lost the group's state. {}", way_out);
    return records.nodes.size() < 2 ? "The group waits for a second node" : "";
  }
  const bool has_candidate = std::ranges::any_of(records.nodes, [&](const auto& node) {
    return is_eligible(records, node.first) && node.second.phase != Phase::halted;
  });
  if (has_candidate) return {};
  std::vector<Bytes> addresses;
  std::ranges::transform(records.state->in_sync, std::back_inserter(addresses), address_of);
  return fmt::format(
      "No node that is up is known to have every acknowledged write. Start {} on the folder that it had, or {}",
      fmt::join(addresses, " or "), way_out);
}

}  // namespace millrace::cluster
