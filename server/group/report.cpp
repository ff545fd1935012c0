#include "server/group/report.h"

#include <nlohmann/json.hpp>

#include "cluster/group/succession.h"
#include "server/group/output.h"

namespace millrace::group {
namespace {

nlohmann::ordered_json node_as_json(const NodeFindings& node) {
  return {{"address", node.address},
          {"folder_id", node.member.substr(std::min(node.address.size() + 1, node.member.size()))},
          {"phase", node.phase()},
          {"in_sync", or_null(node.is_in_sync)},
          {"position", or_null(node.position)},
          {"behind", or_null(node.behind)},
          {"lag_seconds", or_null(node.lag)},
          {"trouble", or_null(node.trouble)},
          {"not_asked", or_null(node.why_unasked)}};
}

}  // namespace

Verdict judge(const cluster::GroupRecords& records) {
  const std::vector<NodeFindings> nodes = findings_in(records);
  using cluster::Phase;
  if (nodes.empty() && records.state_revision == 0) return {down, "etcd knows no node of a group of this name"};
  const auto leader = leader_in(records);
  const auto is_following = [](const NodeFindings& node) {
    return node.presence && node.is_in_sync == true && node.presence->phase == Phase::following;
  };
  const auto followers = std::ranges::count_if(nodes, is_following);
  if (!leader && followers > 0 && !records.nodes.contains(records.state->leader)) {
    return {degraded, fmt::format("{} is not in touch with etcd, but its followers still hear from it",
                                  cluster::address_of(records.state->leader))};
  }
  if (!leader) {
    const Bytes vacancy = cluster::explain_vacancy(records);
    return {down, vacancy.empty() ? "No node leads yet" : vacancy};
  }
  if (records.nodes.at(*leader).phase == Phase::stalled) return {down, "The leader cannot commit, and refuses writes"};
  if (is_state_lost(records)) {
    return {degraded, fmt::format("etcd has lost the group's latest state, so the group cannot fail over. "
                                  "`millrace group force {}` writes it again",
                                  cluster::address_of(*leader))};
  }
  if (!is_serving(records)) return {down, "The leader waits for a second node to be in sync"};
  if (followers == 0) return {degraded, "etcd knows of no follower that is in sync and following"};
  if (followers == 1) return {degraded, "Only two nodes are in sync, so the loss of either would stop writes"};
  if (followers + 1 < std::ssize(nodes)) return {degraded, "Not every node is in sync"};
  return {healthy};
}

void print_nodes(const std::vector<NodeFindings>& nodes) {
  std::vector<std::vector<Bytes>> rows{{"ADDRESS", "PHASE", "IN SYNC", "POSITION", "BEHIND"}};
  for (const NodeFindings& node : nodes) {
    Bytes behind = node.behind ? std::to_string(*node.behind) : "-";
    if (node.lag > 0U) behind += fmt::format(" ({} s)", *node.lag);
    const View membership = node.is_in_sync == true ? "yes" : "no";
    rows.push_back({node.address, Bytes{node.phase()}, Bytes{node.is_in_sync ? membership : "-"},
                    node.position ? std::to_string(*node.position) : "-", behind});
  }
  say_table(rows);
  for (const NodeFindings& node : nodes) {
    if (!node.trouble.empty()) say("{} is {}: {}", node.address, node.phase(), node.trouble);
    if (!node.why_unasked.empty()) say("{} is shown as etcd has it: {}", node.address, node.why_unasked);
  }
}

int print_status(Directory& directory, const server::Settings& settings, bool as_json) {
  const cluster::GroupRecords records = directory.read();
  const std::vector<NodeFindings> nodes = survey(records, settings);
  const auto [health, reason] = judge(records);
  const Bytes leader = cluster::address_of(leader_in(records).value_or(""));
  uint32_t epoch = records.state ? records.state->epoch : 0;
  for (const auto& [member, presence] : records.nodes) epoch = std::max(epoch, presence.epoch);

  if (as_json) {
    nlohmann::ordered_json report{{"group", directory.group()}, {"health", health.name},
                                  {"reason", or_null(reason)},  {"epoch", epoch},
                                  {"leader", or_null(leader)},  {"nodes", nlohmann::ordered_json::array()}};
    for (const NodeFindings& node : nodes) report["nodes"].push_back(node_as_json(node));
    say("{}", report.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace));
    return health.exit_status;
  }
  say("The group {} is {}: epoch {}, {}", directory.group(), health.name, epoch,
      leader.empty() ? "no leader" : "led by " + leader);
  if (!reason.empty()) say("{}", reason);
  if (!nodes.empty()) print_nodes(nodes);
  return health.exit_status;
}

}  // namespace millrace::group
