#include "cluster/replication/timing.h"
#include "server/group/orders.h"
#include "server/group/output.h"

namespace millrace::group {
namespace {

// The leader waits for its followers, and then the others wait for the successor.
constexpr Duration time_for_handover = 2 * cluster::timing::handover + std::chrono::seconds{1};

bool has_successor(const cluster::GroupRecords& records, const Bytes& wanted) {
  return std::ranges::any_of(records.state->in_sync, [&](const cluster::MemberId& member) {
    return member != records.state->leader && records.nodes.contains(member) &&
           (wanted.empty() || cluster::address_of(member) == wanted);
  });
}

}  // namespace

void hand_over(Directory& directory, const Bytes& successor) {
  using cluster::GroupRecords;
  const GroupRecords before = directory.read();
  if (!is_serving(before) || is_state_lost(before)) {
    throw std::runtime_error{"the group has no leader that can hand over; see `millrace group status`"};
  }
  const Bytes old_leader = cluster::address_of(before.state->leader);
  if (successor == old_leader) return say("{} leads already", successor);
  if (!has_successor(before, successor)) {
    throw std::runtime_error{fmt::format("{} up and in sync; see `millrace group status`",
                                         successor.empty() ? "no follower is" : successor + " is not a node that is")};
  }

  const Bytes key{GroupRecords::handover_key};
  const uint32_t epoch = before.state->epoch;
  const Instant started = std::chrono::steady_clock::now();
  directory.write({.writes = {{key, cluster::HandoverRequest{epoch, successor}.encode()}}});
  const auto is_over = [&](const GroupRecords& records) { return is_serving(records) && records.state->epoch > epoch; };
  const GroupRecords after = directory.await(time_for_handover, is_over);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;

  if (after.state && after.state->epoch == epoch) {
    // A leader that was only slow to see the request must not act on it later.
    directory.write({{{key, after.handover_revision}}, {{key, std::nullopt}}});
    throw std::runtime_error{fmt::format(
        "{} has not handed over, and the request is withdrawn: no follower caught up, or it cannot reach etcd. "
        "Its log says which",
        old_leader)};
  }
  if (!is_over(after)) {
    throw std::runtime_error{old_leader + " has stepped down, but no leader serves yet; see `millrace group status`"};
  }
  const Bytes leader = cluster::address_of(after.state->leader);
  if (leader == old_leader || (!successor.empty() && leader != successor)) {
    throw std::runtime_error{fmt::format("the successor did not take over, and {} leads", leader)};
  }
  say("{} took over from {} in {:.3f} s, and leads epoch {}", leader, old_leader, taken.count(), after.state->epoch);
}

}  // namespace millrace::group
