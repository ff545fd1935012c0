#include "cluster/replication/source.h"

#include <spdlog/spdlog.h>

#include "cluster/replication/messages.h"
#include "cluster/replication/timing.h"
#include "persistence/compactor.h"

namespace millrace::cluster {

bool Source::lead(const Epoch& epoch) {
  const auto tap = [this](const persistence::BatchHeader& header, View effects) {
    for (Feed& feed : feeds_) feed.offer(header, effects, local_.committed());
    send_messages();
  };
  if (!local_.lead(epoch, tap)) return false;
  epoch_ = epoch.number;
  unreadable_ = 0;
  local_.host().forward_messages_to(std::bind_front(&Source::forward, this));
  return true;
}

void Source::stop(View successor) {
  if (!std::exchange(epoch_, std::nullopt)) return;
  local_.host().forward_messages_to(nullptr);
  for (Feed& feed : feeds_) {
    if (feed.takes_log() && !successor.empty()) {
      feed.send({local_.log().position(), local_.committed()});
      feed.end_with(wire::Resignation{Bytes{successor}});
    }
  }
  feeds_.clear();
  absences_.clear();
  also_needed_ = UINT64_MAX;
  messages_.truncate(0);
  keep_needed_log();
}

void Source::receive() {
  for (Feed& feed : feeds_) {
    feed.receive();
    if (feed.stage() == Feed::Stage::greeted) greet(feed);
    if (feed.stage() == Feed::Stage::asked) {
      if (const persistence::Manifest* manifest = local_.storage().compactor().manifest()) {
        feed.start(*manifest, unreadable_);
        if (feed.stage() == Feed::Stage::asked) local_.storage().request_compaction();
        snapshots_sent_ += feed.has_sent_snapshot() ? 1 : 0;
      }
    }
    if (feed.needs() && feed.stage() != Feed::Stage::ended) absences_.erase(feed.follower().address);
  }
  feeds_.remove_if([&](const Feed& feed) {
    if (feed.stage() == Feed::Stage::ended) retire(feed);
    return feed.stage() == Feed::Stage::ended;
  });
  if (is_leading()) keep_needed_log();
}

void Source::greet(Feed& feed) {
  const wire::Hello& hello = feed.follower();
  if (!hello.group.empty() && hello.group != group_) {
    return feed.end_with(wire::Refusal{group_.empty() ? "it is in no group" : "it is in the group " + group_});
  }
  note_epoch(feed, {.epoch = hello.epoch});
  if (!epoch_ || hello.epoch > *epoch_) {
    return feed.end_with(wire::Refusal{"it is not the leader", local_.identity().epoch, leader_});
  }
  for (Feed& other : feeds_) {
    const bool is_same = other.follower().address == hello.address && other.follower().folder_id == hello.folder_id;
    if (&other != &feed && is_same) other.end_with(wire::Refusal{"it has a newer link from this node"});
  }
  feed.welcome(*epoch_);
}

void Source::note_epoch(const Feed& feed, const wire::Refusal& news) {
  const bool is_member = !group_.empty() && feed.follower().group == group_;
  if (is_member && news.epoch > std::max(local_.identity().epoch, news_ ? news_->epoch : 0)) news_ = news;
}

void Source::retire(const Feed& feed) {
  if (feed.farewell()) note_epoch(feed, *feed.farewell());
  if (feed.has_met_damage()) unreadable_ = local_.log().position();
  if (const auto needed = feed.needs()) keep_for_absent(feed.follower().address, *needed, feed.has_sent_snapshot());
}

// More log than there is data is not worth keeping. But one that has just taken a snapshot must never need another.
void Source::keep_for_absent(const Bytes& address, uint64_t position, bool has_taken_snapshot) {
  const uint64_t worth = local_.log().bytes_written() + local_.storage().status().snapshot_size;
  absences_[address] = {position, local_.now() + timing::absence, has_taken_snapshot ? UINT64_MAX : worth};
}

void Source::keep_needed_log() {
  std::erase_if(absences_, [&](const auto& entry) {
    return local_.now() > entry.second.until || local_.log().bytes_written() > entry.second.until_logged;
  });
  uint64_t first = also_needed_;
  for (const auto& [address, absence] : absences_) first = std::min(first, absence.position);
  for (const Feed& feed : feeds_) first = std::min(first, feed.needs().value_or(first));
  local_.storage().keep_from(first);
}

void Source::forward(bool is_sharded, View channel, View payload) {
  if (!feeds_.empty()) append_message(messages_, is_sharded, channel, payload);
}

void Source::send_messages() {
  if (messages_.size() == 0) return;
  for (Feed& feed : feeds_) feed.offer_messages(messages_.view());
  messages_.truncate(0);
  if (messages_.capacity() > mib) messages_.set_capacity(mib);
}

void Source::send(bool is_stalled) {
  if (!is_leading()) return;
  const persistence::LogWriter& log = local_.log();
  for (Feed& feed : feeds_) feed.send({log.position(), local_.committed(), is_stalled});
  if (log.horizon() == log.position()) send_messages();
}

std::optional<Duration> Source::time_to_next_work() const {
  if (feeds_.empty()) return absences_.empty() ? std::nullopt : std::optional{timing::heartbeat};
  Duration time = timing::tick;
  for (const Feed& feed : feeds_) {
    if (feed.has_more_to_send()) return Duration{};
    if (feed.owes(local_.committed())) time = timing::commit_news;
  }
  return time;
}

void Source::describe(Status& status) const {
  status.snapshots_sent = snapshots_sent_;
  for (const Feed& feed : feeds_) {
    if (feed.stage() < Feed::Stage::asked || feed.stage() == Feed::Stage::ended) continue;
    const wire::Hello& hello = feed.follower();
    auto peer = std::ranges::find(status.peers, hello.address, &PeerStatus::address);
    if (peer == status.peers.end() || hello.group.empty()) {
      peer = status.peers.insert(status.peers.end(), {hello.address, !hello.group.empty()});
    }
    peer->phase = feed.takes_log() ? Phase::following : Phase::copying;
    peer->is_linked = true;
    peer->position = feed.progress().written;
    const bool is_level = feed.takes_log() && peer->position == local_.log().position();
    peer->lag = is_level ? Duration{} : feed.lag();
  }
}

}  // namespace millrace::cluster
