#include <unistd.h>

#include <iostream>

#include "cluster/group/succession.h"
#include "server/group/orders.h"
#include "server/group/output.h"
#include "server/group/report.h"

namespace millrace::group {
namespace {

using cluster::GroupRecords;
using cluster::MemberId;

constexpr std::chrono::seconds time_to_claim{10};

[[noreturn]] void refuse_force(const Bytes& reason) { throw std::runtime_error{"nothing is forced: " + reason}; }

void require_need_of_force(const GroupRecords& records, const Bytes& address) {
  if (const auto leader = leader_in(records)) {
    const Bytes its_address = cluster::address_of(*leader);
    if (is_state_lost(records) && its_address == address) return;
    if (is_state_lost(records)) refuse_force(its_address + " still leads, and loses nothing if you name it instead");
    refuse_force(its_address + (is_serving(records) ? " leads; `millrace group handover` changes that with no loss"
                                                    : " leads, and takes writes when a second node is in sync"));
  }
  if (!records.state && !is_state_lost(records)) refuse_force("the group starts by itself when two nodes are up");
  for (const auto& [member, presence] : records.nodes) {
    if (cluster::is_eligible(records, member) && presence.phase != cluster::Phase::halted) {
      refuse_force(cluster::address_of(member) + " is up and has every acknowledged write, so it will lead by itself");
    }
  }
}

MemberId member_to_force(const GroupRecords& records, const Bytes& address) {
  require_need_of_force(records, address);
  std::vector<MemberId> found;
  for (const auto& [member, presence] : records.nodes) {
    if (cluster::address_of(member) == address) found.push_back(member);
  }
  if (found.empty()) refuse_force(fmt::format("no node is up at {}; `millrace group status` lists them", address));
  if (found.size() > 1) refuse_force(fmt::format("two folders claim {}; try again in a moment", address));
  const cluster::Phase phase = records.nodes.at(found.front()).phase;
  if (phase == cluster::Phase::loading || phase == cluster::Phase::copying) {
    refuse_force(fmt::format("{} is still {}", address, name_of(phase)));
  }
  return found.front();
}

void print_stakes(const GroupRecords& records, const std::vector<NodeFindings>& nodes, const MemberId& chosen) {
  print_nodes(nodes);
  const NodeFindings& own = *std::ranges::find(nodes, chosen, &NodeFindings::member);
  if (leader_in(records) == chosen)
    return say("{} is the present leader, so no acknowledged write is lost.", own.address);

  const auto log_end = [](const NodeFindings& node) {
    return std::pair{node.presence->log_epoch, node.position.value_or(0)};
  };
  for (const NodeFindings& node : nodes) {
    if (!node.presence) {
      say("{} was in sync on a folder that is not up. It may have acknowledged writes that no other has.",
          node.address);
    } else if (node.presence->phase == cluster::Phase::seeking || node.presence->phase == cluster::Phase::halted) {
      say("The log of {} ends at batch {}, in epoch {}{}{}{}.", node.address, log_end(node).second, log_end(node).first,
          node.presence->has_keys ? "" : ", with no keys", node.presence->is_torn ? ", and is torn" : "",
          log_end(node) > log_end(own) ? ". That is further on, so it is likely the better choice" : "");
    }
  }
  say("Every write that {} lacks will be lost to the group, even if it was acknowledged.", own.address);
  say("A node that has such writes halts when it meets the new leader, and keeps its folder.");
}

void ask_for_confirmation(const Bytes& address) {
  if (::isatty(STDIN_FILENO) == 0) refuse_force("add --yes to go ahead");
  say("Type {} to go ahead:", address);
  if (Bytes typed; !std::getline(std::cin, typed) || typed != address) refuse_force("that is not the address");
}

}  // namespace

void force(Directory& directory, const server::Settings& settings, const Bytes& address, bool is_confirmed) {
  const GroupRecords shown = directory.read();
  const MemberId member = member_to_force(shown, address);
  print_stakes(shown, survey(shown, settings), member);
  if (!is_confirmed) ask_for_confirmation(address);

  // A member with every write may have come back while the operator was reading.
  const GroupRecords latest = directory.read();
  const Bytes changed = "the group has changed meanwhile; look at it again";
  if (member_to_force(latest, address) != member || latest.state_revision != shown.state_revision)
    refuse_force(changed);
  const cluster::GroupState forced = latest.forced_on(member);
  directory.write(latest.swap_state(forced));

  const auto has_member = [&](const GroupRecords& records) {
    return records.state && records.state->epoch >= forced.epoch && records.state->in_sync.contains(member);
  };
  const auto has_claimed = [&](const GroupRecords& records) {
    return has_member(records) && records.state->leader == member && leader_in(records) == member;
  };
  const GroupRecords after =
      directory.await(time_to_claim, [&](const GroupRecords& now) { return has_claimed(now) || !has_member(now); });
  if (!has_member(after)) refuse_force(changed);
  if (!has_claimed(after)) throw std::runtime_error{address + " is named, but does not lead yet; see its log"};
  say("{} leads epoch {}. It takes writes as soon as a second node is in sync.", address, after.state->epoch);
}

}  // namespace millrace::group
