#include "cluster/shards/slot_sender.h"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "broker/base/hash.h"
#include "cluster/replication/timing.h"
#include "cluster/shards/effects.h"
#include "persistence/compactor.h"

namespace millrace::cluster {
namespace {

// For each batch of the node's own, so that its clients hardly notice.
constexpr size_t max_gathered = 512 * kib;
constexpr size_t max_log_read = 4 * mib;
constexpr int max_image_steps = 4096;
// What the target has yet to commit: at any time, and when the slots' writes are paused.
constexpr size_t max_in_flight = 8 * mib;
constexpr size_t max_in_flight_at_pause = mib;
constexpr size_t largest_receipt = 4 * kib;

}  // namespace

SlotSender::SlotSender(LocalCopy& local, std::unique_ptr<Link> link, uint64_t map_token, Move move)
    : local_{local}, channel_{std::move(link)}, map_token_{map_token}, move_{std::move(move)} {
  introduction_.emplace(channel_.link(), local.host().login(), Purpose::slots);
  image_.emplace(local.engine().keyspace(), move_.slots);
}

void SlotSender::fail(View reason) {
  if (failure_.empty()) failure_ = reason;
}

bool SlotSender::has_room() const {
  return failure_.empty() && !introduction_ && !has_sent_all_ && sent_ - receipt_.bytes < max_in_flight;
}

bool SlotSender::has_work() const {
  return has_room() &&
         (image_ || (read_ < local_.log().written() && (cursor_ || local_.storage().compactor().manifest())));
}

// The log may grow half as fast as it is read, so what is left of it shrinks. Waiting is no help to a stalled target.
bool SlotSender::is_outrun() const {
  if (image_ || !is_accepted_ || frozen_at_ != UINT64_MAX) return false;
  return local_.log().bytes_written() - written_before_ > bytes_read_ / 2 + max_in_flight &&
         local_.now() - advanced_at_ < timing::slot_pause;
}

void SlotSender::step() {
  if (!failure_.empty() || receipt_.is_whole) return;
  if (local_.engine().keyspace().clears() != clears_) return fail("the source was flushed");
  try {
    receive();
    if (has_room()) gather();
  } catch (const CorruptData& error) {
    fail(error.what());
  }
  const bool is_paused = frozen_at_ != UINT64_MAX;
  if (local_.now() - advanced_at_ > (is_paused ? timing::slot_pause : timing::feed_timeout))
    fail("the target is too slow");
}

void SlotSender::receive() {
  if (introduction_) {
    const Introduction::Outcome outcome = introduction_->advance(channel_.link());
    if (outcome == Introduction::Outcome::refused) return fail("the target says: " + introduction_->refusal());
    if (outcome == Introduction::Outcome::done) {
      introduction_.reset();
      spdlog::debug("Move {} sends the snapshot", move_.id);
      channel_.send(wire::Offer{map_token_, move_.id});
    }
  }
  while (!introduction_) {
    auto frame = channel_.next(largest_receipt);
    if (!frame) break;
    if (frame->kind == wire::Refusal::kind) return fail(frame->take<wire::Refusal>().reason);
    const auto receipt = frame->take<wire::Receipt>();
    if (frame->kind != wire::Receipt::kind || receipt.bytes > sent_ || (receipt.is_whole && !has_sent_all_)) {
      throw CorruptData{"the target sent a message out of turn"};
    }
    if (frozen_at_ == UINT64_MAX && (receipt.bytes > receipt_.bytes || receipt.bytes == sent_))
      advanced_at_ = local_.now();
    receipt_ = receipt;
    is_accepted_ = true;
  }
  if (!channel_.is_open() && !receipt_.is_whole) fail("the link to the target has broken: " + channel_.link().fault());
}

void SlotSender::gather() {
  if (image_) {
    for (int steps = 0; steps < max_image_steps && effects_.size() < max_gathered && !image_->is_done(); ++steps) {
      image_->step(writer_);
    }
    if (image_->is_done()) {
      image_.reset();
      written_before_ = local_.log().bytes_written();
      spdlog::debug("Move {} sends the log", move_.id);
    }
    return send(false);
  }
  gather_log();
  if (!failure_.empty()) return;
  send(read_ >= frozen_at_);
  if (!is_accepted_) return;  // The target may be deleting what an earlier move has left, for longer than a pause.
  if (frozen_at_ != UINT64_MAX || read_ < local_.log().written() || sent_ - receipt_.bytes > max_in_flight_at_pause)
    return;

  Keyspace& keyspace = local_.engine().keyspace();
  note_passages(keyspace, {{map_token_, move_.id, spell_slots(move_.slots)}, passages_in(keyspace).arriving});
  frozen_at_ = local_.horizon();
  spdlog::debug("Move {} holds requests", move_.id);
  advanced_at_ = local_.now();
}

void SlotSender::gather_log() {
  const uint64_t end = std::min(local_.log().written(), frozen_at_);
  if (const auto* manifest = local_.storage().compactor().manifest(); manifest && !cursor_ && read_ < end) {
    const auto era = persistence::LogCursor::era_after(*manifest, read_);
    if (!era) return fail("the source's disk ran short, and it gave up the log that the move needs");
    cursor_.emplace(local_.disk(), *era, read_, local_.log().segment());
  }
  const auto is_moving = [&](const EffectHead& head) {
    return std::ranges::count(slotted_databases, head.db) > 0 && move_.slots[hash_slot_of(head.key)];
  };
  try {
    for (size_t read = 0; cursor_ && read_ < end && read < max_log_read && effects_.size() < max_gathered; ++read_) {
      const View effects = cursor_->next().effects;
      local_.engine().registry().copy(effects, writer_, is_moving);
      const size_t size = (effects.size() / persistence::block_size + 1) * persistence::block_size;
      read += size;
      bytes_read_ += size;
    }
  } catch (const persistence::DiskError& error) {
    fail(error.what());
  }
}

void SlotSender::send(bool is_last) {
  if (effects_.size() == 0 && !is_last && local_.now() < sent_at_ + timing::heartbeat) return;
  channel_.send(wire::Effects{hash_bytes(effects_.view(), 0), is_last}, effects_.view());
  sent_ += effects_.size();
  sent_at_ = local_.now();
  has_sent_all_ = is_last;
  effects_.truncate(0);
  writer_.forget_names();
}

}  // namespace millrace::cluster
