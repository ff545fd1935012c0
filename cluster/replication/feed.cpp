#include "cluster/replication/feed.h"

#include <spdlog/spdlog.h>

#include "broker/base/hash.h"
#include "broker/base/host_port.h"
#include "cluster/replication/timing.h"
#include "persistence/compactor.h"

namespace millrace::cluster {
namespace {

constexpr size_t largest_message_from_follower = 4 * kib;
constexpr size_t max_live_backlog = 16 * mib;
// Of what is read from disk: for each batch of the leader's own, and waiting on the link.
constexpr size_t max_read_per_turn = 2 * mib;

}  // namespace

Feed::Feed(LocalCopy& local, std::unique_ptr<Link> link) : local_{local}, channel_{std::move(link)} {}

void Feed::end(View reason) {
  if (stage_ > Stage::greeted && stage_ != Stage::ended)
    spdlog::info("{} has stopped following: {}", hello_.address, reason);
  stage_ = Stage::ended;
}

void Feed::receive() {
  if (channel_.has_heard()) heard_at_ = local_.now();
  if (const size_t backlog = channel_.link().backlog(); std::exchange(backlog_, backlog) > backlog)
    drained_at_ = local_.now();
  try {
    while (stage_ != Stage::ended) {
      const auto frame = channel_.next(largest_message_from_follower);
      if (!frame) break;
      take(*frame);
    }
  } catch (const CorruptData& error) {
    end(error.what());
  }
  if (!channel_.is_open()) end(channel_.link().fault());
  if (local_.now() - heard_at_ > timing::feed_timeout) end("it is silent");
}

bool Feed::is_draining() const { return local_.now() < drained_at_ + timing::silence; }

void Feed::take(wire::Frame frame) {
  if (frame.kind == wire::Ack::kind) {
    // The first may come while the manifest is being replaced.
    if (takes_log()) note(frame.take<wire::Ack>());
  } else if (frame.kind == wire::Hello::kind && stage_ == Stage::new_link) {
    hello_ = frame.take<wire::Hello>();
    if (!HostPort::parse(hello_.address)) throw CorruptData{"it has no address"};
    stage_ = Stage::greeted;
  } else if (frame.kind == wire::Start::kind && stage_ == Stage::welcomed) {
    asked_ = frame.take<wire::Start>();
    if (asked_.position > local_.log().position()) throw CorruptData{"it asks for batches that there are not"};
    stage_ = Stage::asked;
  } else if (frame.kind == wire::Refusal::kind) {
    farewell_ = frame.take<wire::Refusal>();
    end(fmt::format("it knows of epoch {}", farewell_->epoch));
  } else {
    throw CorruptData{"it sent a message out of turn"};
  }
}

void Feed::note(const wire::Ack& ack) {
  if (ack.written > sent_ || ack.synced > ack.written) throw CorruptData{"it acknowledges what it was not sent"};
  progress_ = ack;
  needs_ = ack.written + 1;
  if (ack.written < mark_) return;
  mark_ = local_.log().position();
  caught_up_at_ = ack.written == mark_ ? local_.now() : marked_at_;
  marked_at_ = local_.now();
}

void Feed::welcome(uint32_t epoch) {
  channel_.send(wire::Welcome{epoch, {epochs_in(local_.engine().keyspace()), local_.log().position()}});
  stage_ = Stage::welcomed;
}

void Feed::start(const persistence::Manifest& manifest, uint64_t unreadable) {
  mark_ = local_.log().position();
  const std::optional<uint64_t> position = asked_.position;
  if (position && *position >= unreadable && persistence::LogCursor::era_after(manifest, *position)) {
    spdlog::info("{} follows from batch {}, and is {} behind", hello_.address, *position, mark_ - *position);
    progress_.written = sent_ = *position;
    needs_ = sent_ + 1;
    stage_ = Stage::reading;
  } else if (manifest.position >= unreadable) {
    spdlog::info("Sending {} a snapshot of {} bytes", hello_.address, manifest.snapshot_size());
    channel_.send(wire::Snapshot{manifest});
    snapshot_.emplace(local_.disk(), manifest);
    needs_ = manifest.position;
    has_sent_snapshot_ = true;
    stage_ = Stage::copying;
  }
}

bool Feed::has_more_to_send() const {
  const bool can_read = cursor_ || (stage_ == Stage::reading && local_.storage().compactor().manifest());
  const bool is_behind = stage_ == Stage::reading && can_read && sent_ < local_.log().written();
  return (is_behind || (stage_ == Stage::copying && snapshot_)) && channel_.link().backlog() < max_read_per_turn;
}

void Feed::read_from_disk(uint64_t committed) {
  try {
    for (size_t read = 0; read < max_read_per_turn && has_more_to_send();) {
      if (snapshot_) {
        const View piece = snapshot_->next_piece();
        piece.empty() ? snapshot_.reset() : channel_.send(wire::Piece{hash_bytes(piece, 0)}, piece);
        read += piece.size();
        continue;
      }
      if (!cursor_) {
        const auto era = persistence::LogCursor::era_after(*local_.storage().compactor().manifest(), sent_);
        if (!era) return end("the disk ran short, and the log that it needs was given up");
        cursor_.emplace(local_.disk(), *era, sent_, local_.log().segment());
      }
      const auto batch = cursor_->next();
      ship(batch.header, batch.effects, committed);
      read += sizeof batch.header + batch.effects.size();
    }
  } catch (const persistence::DiskError& error) {
    has_met_damage_ = true;
    end(error.what());
  } catch (const persistence::DamagedFolder& error) {
    has_met_damage_ = true;
    end(error.fault());
  }
}

void Feed::ship(const persistence::BatchHeader& header, View effects, uint64_t committed) {
  channel_.send(wire::Batch{header, committed}, effects);
  sent_ = header.position;
  told_committed_ = committed;
  told_at_ = local_.now();
}

// Under load a batch is always on its way to the disk, so only here can the cursor be level with the log.
void Feed::offer(const persistence::BatchHeader& header, View effects, uint64_t committed) {
  if (stage_ == Stage::reading) read_from_disk(committed);
  if (!takes_log()) return;
  const bool is_live = sent_ + 1 == header.position && channel_.link().backlog() < max_live_backlog;
  stage_ = is_live ? Stage::live : Stage::reading;
  if (!is_live) return;
  cursor_.reset();
  ship(header, effects, committed);
}

void Feed::offer_messages(View messages) {
  if (stage_ == Stage::live && channel_.link().backlog() < max_live_backlog) channel_.send(wire::Messages{}, messages);
}

void Feed::send(const wire::Heartbeat& state) {
  if (stage_ < Stage::asked || stage_ == Stage::ended) return;
  read_from_disk(state.committed);
  if (stage_ == Stage::reading && sent_ == state.position) {
    stage_ = Stage::live;
    cursor_.reset();
  }
  const Instant now = local_.now();
  const bool has_news = owes(state.committed) && now >= told_at_ + timing::commit_news;
  if (!has_news && now < beat_at_ + timing::heartbeat) return;
  channel_.send(state);
  told_committed_ = state.committed;
  told_at_ = beat_at_ = now;
}

}  // namespace millrace::cluster
