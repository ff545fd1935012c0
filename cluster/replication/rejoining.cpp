#include "cluster/replication/rejoining.h"

namespace millrace::cluster {

Rejoining plan_rejoining(const Holdings& own, const LogSummary& leaders) {
  using enum Rejoining::Way;
  const Identity& identity = own.identity;
  if (!own.is_open) return {snapshot};
  const Epoch& first = leaders.epochs.front();
  if (identity.is_trusted && identity.origin == first.token && own.log.position < first.first_position) {
    return {resume, own.log.position};
  }

  const std::optional<Agreement> agreement = compare_logs(own.log, leaders);
  if (!agreement) {
    const bool is_unfinished_copy = identity.is_copy && own.log.epochs.empty();
    const bool is_too_old = identity.is_copy && leaders.epochs.size() == most_epochs_kept;
    if (!own.has_keys || own.may_be_replaced || is_unfinished_copy || is_too_old) return {snapshot};
    return {halt, 0, "its data has no history in common with the leader's"};
  }
  if (!identity.is_trusted) return {snapshot};
  if (agreement->position == own.log.position) return {resume, own.log.position};
  // No group and no original had a say in what it wrote by itself.
  if (identity.group.empty() && !identity.is_copy && !own.may_be_replaced) {
    return {halt, 0, "it has run as a broker of its own, and may have acknowledged writes that the leader lacks"};
  }
  if (!own.committed) return {agreement->position < own.snapshot_position ? snapshot : cut, agreement->position};
  if (agreement->position < *own.committed) return {halt, 0, "it has committed writes that the leader lacks"};
  if (agreement->is_followed_by_force) {
    return {halt, 0, "it has writes that the forced leader lacks, and they may have been acknowledged"};
  }
  return {cut, agreement->position};
}

}  // namespace millrace::cluster
