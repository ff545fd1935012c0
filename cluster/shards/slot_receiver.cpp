#include "cluster/shards/slot_receiver.h"

#include "broker/base/hash.h"
#include "cluster/replication/timing.h"
#include "cluster/shards/effects.h"
#include "cluster/shards/slot_image.h"

namespace millrace::cluster {
namespace {

constexpr size_t max_taken_per_turn = 512 * kib;
constexpr size_t largest_offer = kib;

}  // namespace

void SlotReceiver::refuse(View reason) {
  if (!std::exchange(has_ended_, true)) channel_.send(wire::Refusal{Bytes{reason}});
  has_more_ = false;
}

void SlotReceiver::step(const std::optional<SlotMap>& map) {
  if (channel_.has_heard()) heard_at_ = local_.now();
  try {
    if (!has_begun_) consider_offer(map);
    // Once the move has left the map, its keys are being deleted, and no more may come.
    if (has_begun_ && !taken_.is_whole && !is_in(map)) refuse("the move has been rolled back");
    if (has_begun_ && !has_ended_) take_effects();
  } catch (const CorruptData& error) {
    refuse(error.what());
  }
  if (has_begun_ && !has_ended_) send_receipt();
  if (!channel_.is_open() || local_.now() - heard_at_ > timing::feed_timeout) refuse("the source is silent");
}

bool SlotReceiver::is_in(const std::optional<SlotMap>& map) const {
  return map && map->token == offer_->map_token && map->move && map->move->id == offer_->move &&
         map->move->to == group_;
}

void SlotReceiver::consider_offer(const std::optional<SlotMap>& map) {
  if (!offer_) {
    auto frame = channel_.next(largest_offer);
    if (!frame) return;
    if (frame->kind != wire::Offer::kind) throw CorruptData{"the source sent a message out of turn"};
    offer_ = frame->take<wire::Offer>();
  }
  if (!map || map->token != offer_->map_token || map->version < offer_->move) return;  // etcd's news is on its way.
  if (!is_in(map)) return refuse("the target knows of no such move");

  Keyspace& keyspace = local_.engine().keyspace();
  const Passages& passages = passages_in(keyspace);
  if (passages.arriving.is_of(offer_->map_token, offer_->move)) return refuse("an earlier attempt was interrupted");
  if (!passages.vanishes()) {
    heard_at_ = local_.now();  // It is still deleting what an earlier move has left.
    return;
  }
  if (const SlotSet used = slots_in_use(keyspace, map->move->slots); used.any()) {
    return refuse("the target already has keys in slot " + std::to_string(ranges_of(used).front().first));
  }
  note_passages(keyspace, {.arriving = {map->token, offer_->move, spell_slots(map->move->slots)}});
  clears_ = keyspace.clears();
  has_begun_ = true;
}

void SlotReceiver::take_effects() {
  Engine& engine = local_.engine();
  Keyspace& keyspace = engine.keyspace();
  has_more_ = false;
  if (taken_.is_whole) return;
  if (keyspace.clears() != clears_) return refuse("the target was flushed");

  for (size_t size = 0; !taken_.is_whole;) {
    has_more_ = size >= max_taken_per_turn;
    if (has_more_) return;
    auto frame = channel_.next();
    if (!frame) return;
    const auto head = frame->take<wire::Effects>();
    const View effects = frame->body;
    if (frame->kind != wire::Effects::kind || hash_bytes(effects, 0) != head.checksum) {
      throw CorruptData{"the slots were damaged on their way"};
    }
    if (const Shortage shortage = local_.storage().shortage_for(effects.size())) {
      return refuse(shortage.of == Resource::disk ? "the target is short of disk space"
                                                  : "the target is short of memory");
    }
    local_.adopt(effects);
    size += effects.size();
    taken_ = {taken_.bytes + effects.size(), head.is_last};
    if (head.is_last) {
      Passages passages = passages_in(keyspace);
      passages.arriving.is_whole = true;
      note_passages(keyspace, passages);
    }
    uncommitted_.push_back({local_.horizon(), taken_});
  }
}

void SlotReceiver::send_receipt() {
  bool is_news = false;
  for (; !uncommitted_.empty() && uncommitted_.front().position <= local_.committed(); uncommitted_.pop_front()) {
    committed_ = uncommitted_.front().receipt;
    is_news = true;
  }
  if (!is_news && local_.now() < told_at_ + timing::heartbeat) return;
  channel_.send(committed_);
  told_at_ = local_.now();
}

}  // namespace millrace::cluster
