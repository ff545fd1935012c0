#include "cluster/group/reign.h"

#include <spdlog/spdlog.h>

namespace millrace::cluster {
namespace {

constexpr size_t fewest_in_sync = 2;
constexpr size_t most_bytes_uncommitted = 8 * mib;

Bytes spell_addresses(const Members& members) {
  Bytes text;
  for (const MemberId& member : members) text += (text.empty() ? "" : ", ") + address_of(member);
  return text;
}

bool is_member(const wire::Hello& hello, View member) {
  return !hello.group.empty() && member.size() == hello.address.size() + 1 + hello.folder_id.size() &&
         member.starts_with(hello.address) && member.ends_with(hello.folder_id);
}

}  // namespace

Reign::Reign(LocalCopy& local, const Source& source, Coordinator& coordinator, const GroupRecords& records,
             MemberId self)
    : local_{local}, source_{source}, coordinator_{coordinator}, self_{std::move(self)} {
  for (const auto& [member, presence] : records.nodes) {
    if (presence.phase == Phase::following || presence.phase == Phase::seeking) expected_.insert(member);
  }
  adopt(records);
}

// A change that was made on an earlier revision can no longer land.
void Reign::adopt(const GroupRecords& records) {
  if (!records.state || records.state_revision == revision_) return;
  if (records.state->in_sync != state_.in_sync) spdlog::info("In sync: {}", spell_addresses(records.state->in_sync));
  state_ = *records.state;
  revision_ = records.state_revision;
  proposed_.clear();
  std::erase_if(joiners_, [&](const MemberId& member) { return state_.in_sync.contains(member); });
  list_awaited();
}

void Reign::list_awaited() {
  awaited_ = state_.in_sync;
  awaited_.insert(joiners_.begin(), joiners_.end());
  awaited_.insert(proposed_.begin(), proposed_.end());
  awaited_.erase(self_);
}

const Feed* Reign::feed_of(const MemberId& member) const {
  for (const Feed& feed : source_.feeds()) {
    if (feed.takes_log() && is_member(feed.follower(), member)) return &feed;
  }
  return nullptr;
}

void Reign::commit() {
  if (state_.in_sync.size() < fewest_in_sync) return;
  uint64_t position = local_.log().written();
  for (const MemberId& member : awaited_) {
    const Feed* feed = feed_of(member);
    position = std::min(position, feed ? feed->progress().synced : 0);
  }
  if (position >= first_position_) local_.note_committed(position);
  note_log_end();
}

void Reign::note_log_end() {
  const persistence::LogWriter& log = local_.log();
  if (ends_.empty() || ends_.back().position < log.position()) ends_.push_back({log.position(), log.bytes_written()});
  while (ends_.size() > 1 && ends_[1].position <= local_.committed()) ends_.pop_front();
}

bool Reign::is_far_ahead() const {
  return !ends_.empty() && ends_.back().bytes_written - ends_.front().bytes_written > most_bytes_uncommitted;
}

bool Reign::keeps_up(const MemberId& member) const {
  if (member == self_) return true;
  if (const Feed* feed = feed_of(member)) return feed->lag() < timing::lag_to_leave;
  return !has_begun() && expected_.contains(member) && local_.now() - began_at_ < timing::lag_to_leave;
}

bool Reign::makes_headway(const MemberId& member) const {
  const Feed* feed = feed_of(member);
  return keeps_up(member) || (feed && feed->is_draining());
}

bool Reign::is_own_disk_hung() {
  if (local_.log().written() >= own_mark_ || local_.log().is_waiting_for_space()) {
    own_mark_ = local_.log().position();
    own_marked_at_ = local_.now();
  }
  return local_.now() - own_marked_at_ > timing::own_write;
}

// While etcd is away, a change would stay in doubt, and the group would depend on one more node for nothing.
void Reign::choose_joiners() {
  std::erase_if(joiners_, [&](const MemberId& member) { return !keeps_up(member) || !coordinator_.is_reachable(); });
  for (const Feed& feed : source_.feeds()) {
    const wire::Hello& hello = feed.follower();
    if (hello.group.empty() || feed.stage() != Feed::Stage::live || !coordinator_.is_reachable()) continue;
    const MemberId member = member_id(hello.address, hello.folder_id);
    const bool is_close = feed.lag() < timing::lag_to_join && feed.progress().synced >= first_position_;
    if (is_close && !state_.in_sync.contains(member)) joiners_.insert(member);
  }
}

void Reign::review(const GroupRecords& records) {
  if (records.state) {
    choose_joiners();
  } else {
    joiners_.clear();
  }
  Members wanted;
  std::ranges::copy_if(state_.in_sync, std::inserter(wanted, wanted.end()), std::bind_front(&Reign::keeps_up, this));
  std::ranges::copy_if(joiners_, std::inserter(wanted, wanted.end()), [&](const MemberId& member) {
    const Feed* feed = feed_of(member);
    return feed && feed->progress().synced >= std::max(local_.committed(), first_position_);
  });
  // A set of one could commit nothing, and would leave nobody to promote.
  if (wanted.size() < fewest_in_sync) wanted = state_.in_sync;

  // Only another change settles one that is in doubt: a read could come just before it lands.
  const bool is_due = wanted != state_.in_sync || !proposed_.empty();
  if (is_due && records.state && coordinator_.is_reachable() && !coordinator_.is_proposing()) {
    proposed_.insert(wanted.begin(), wanted.end());
    GroupState next = state_;
    next.is_forced = next.is_forced && wanted.size() < fewest_in_sync;
    next.in_sync = std::move(wanted);
    coordinator_.propose(records.swap_state(next));
  }
  list_awaited();

  // Followers that all lag cannot be left out, and are only slow as long as commits go on.
  const bool has_advanced = std::exchange(reviewed_commit_, local_.committed()) < local_.committed();
  const bool is_well = has_begun() && !is_own_disk_hung() &&
                       (has_advanced || std::ranges::all_of(awaited_, std::bind_front(&Reign::makes_headway, this)));
  if (is_well) {
    troubled_since_.reset();
  } else if (!troubled_since_) {
    troubled_since_ = local_.now();
  }
}

Bytes Reign::trouble() const {
  Members missing;
  std::ranges::remove_copy_if(awaited_, std::inserter(missing, missing.end()), std::bind_front(&Reign::keeps_up, this));
  if (missing.empty())
    return awaited_.empty() ? "No second node is in sync" : "The start of the epoch or a later write is not synced yet";
  const bool needs_etcd = awaited_.size() > missing.size();
  return fmt::format("Waiting for {}, {}", spell_addresses(missing),
                     needs_etcd ? "or for etcd to change the in-sync set" : "or for another node to catch up");
}

bool Reign::can_hand_over(View wanted) const {
  return coordinator_.is_reachable() && std::ranges::any_of(state_.in_sync, [&](const MemberId& member) {
           return member != self_ && (wanted.empty() || address_of(member) == wanted) && keeps_up(member);
         });
}

std::optional<Bytes> Reign::find_successor(View wanted) const {
  if (!proposed_.empty() || local_.committed() < local_.horizon()) return std::nullopt;
  for (const MemberId& member : state_.in_sync) {
    if (feed_of(member) && (wanted.empty() || address_of(member) == wanted)) return address_of(member);
  }
  return std::nullopt;
}

}  // namespace millrace::cluster
