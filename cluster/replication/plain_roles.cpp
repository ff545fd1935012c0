#include "cluster/replication/plain_roles.h"

#include "cluster/replication/timing.h"

namespace millrace::cluster {
namespace {

constexpr size_t most_candidates = 16;

}  // namespace

// A restart may have lost batches that a copy has. A new epoch tells the copy so.
void Original::before_commit() {
  if (source_.is_leading() || !source_.lead({.token = local_.engine().random()()})) return;
  local_.engine().set_service({});
}

void Original::after_commit() {
  local_.note_committed(local_.log().written());
  source_.send(false);
}

PlainCopy::PlainCopy(LocalCopy& local, Dialer& dialer, Bytes address, Bytes original, bool may_replace_data)
    : local_{local}, original_{std::move(original)}, follower_{local, dialer, {}, std::move(address)} {
  if (may_replace_data) follower_.allow_replacement();
}

void PlainCopy::before_commit() {
  if (!std::exchange(has_opened_, true)) local_.open();
  if (!follows_log_) {
    local_.note_committed(UINT64_MAX);
    follows_log_ = local_.follow();
    if (!follows_log_) return;
    local_.edit_identity([](Identity& /*identity*/) {});
  }
  follower_.receive();
  if (const auto refusal = follower_.take_refusal(); refusal && !refusal->leader.empty()) {
    const auto known = std::ranges::find(candidates_, refusal->leader);
    next_candidate_ = known - candidates_.begin();
    if (known == candidates_.end() && candidates_.size() < most_candidates) candidates_.push_back(refusal->leader);
  }
  if (follower_.is_ready_to_connect()) follower_.connect(candidates_[next_candidate_++ % candidates_.size()]);
  follower_.set_service();
}

std::optional<Duration> PlainCopy::time_to_next_work() const {
  return !has_opened_ || follower_.has_more_to_apply() || follower_.is_ready_to_connect() ? Duration{} : timing::tick;
}

void PlainCopy::describe(Status& status) const {
  follower_.describe(status);
  status.phase = follower_.phase();
  status.leader = status.phase == Phase::seeking || follower_.leader().empty() ? original_ : follower_.leader();
}

}  // namespace millrace::cluster
