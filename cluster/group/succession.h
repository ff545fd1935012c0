#pragma once

#include "cluster/group/records.h"

// When a node that has no leader claims the next epoch. Only `is_eligible` bears on safety: the rest keeps claims from
// being needless, and lets the node with the longest log go first, so that no other has to drop a tail.
namespace millrace::cluster {

/// Whether the node has every committed batch. Its own presence must be among the records.
bool is_eligible(const GroupRecords& records, const MemberId& self);

/// How long the node should let others go first, also to found a group. Nothing if it should not claim at all.
/// `failed_reigns` counts its latest epochs in which nothing was committed.
std::optional<Duration> wait_before_claim(const GroupRecords& records, const MemberId& self, int failed_reigns);

/// Why a group has no leader, as a sentence for the operator. Empty if it has one, or is about to.
Bytes explain_vacancy(const GroupRecords& records);

}  // namespace millrace::cluster
