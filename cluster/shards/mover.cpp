#include "cluster/shards/mover.h"

#include <spdlog/spdlog.h>

#include "cluster/replication/timing.h"

namespace millrace::cluster {
namespace {

constexpr int max_sweep_steps = 1024;
constexpr size_t max_keys_swept = 1024;

}  // namespace

SlotSet slots_of(const Passage& passage) { return parse_slots(passage.slots).value_or(SlotSet{}); }

void Mover::step() {
  const std::optional<SlotMap>& map = records_.map;
  const bool is_source = map && map->move && map->move->from == group_;
  if (map && std::exchange(map_token_, map->token) != map->token) move_id_ = 0;  // A new map counts from the start.
  if (sender_ && (!is_source || map->move->id != move_id_)) sender_.reset();
  settle_passages();
  if (is_source) drive(*map->move);
  source_.keep_log_from(sender_ ? sender_->needs() : UINT64_MAX);
  for (SlotReceiver& receiver : receivers_) receiver.step(map);
  receivers_.remove_if(std::mem_fn(&SlotReceiver::has_ended));
}

std::optional<Duration> Mover::time_to_next_work() const {
  const bool has_work =
      sweep_ || (sender_ && sender_->has_work()) || std::ranges::any_of(receivers_, &SlotReceiver::has_work);
  if (has_work) return Duration{};
  return sender_ || !receivers_.empty() ? std::optional{timing::commit_news} : std::nullopt;
}

Mover::Outcome Mover::outcome_of(const Passage& passage) const {
  const std::optional<SlotMap>& map = records_.map;
  if (sweep_) return Outcome::theirs;  // Even if the map is lost now: half a slot must not be taken for all of it.
  if (!map) return Outcome::open;
  if (map->token != passage.map_token) return Outcome::unknown;
  if (map->version < passage.move || (map->move && map->move->id == passage.move)) return Outcome::open;
  return (slots_of(passage) & map->slots_of(group_)).any() ? Outcome::ours : Outcome::theirs;
}

// If etcd has lost the map, the keys may be the only ones, and stay for the operator to give an owner.
void Mover::settle_passages() {
  Keyspace& keyspace = local_.engine().keyspace();
  if (const Passage& leaving = passages_in(keyspace).leaving) {
    const Outcome outcome = outcome_of(leaving);
    if (outcome == Outcome::open || (outcome == Outcome::theirs && !sweep(leaving))) return;
    spdlog::info("Slots {} {}", leaving.slots, outcome == Outcome::theirs ? "have left" : "stay");
  } else if (const Passage& arriving = passages_in(keyspace).arriving) {
    const Outcome outcome = outcome_of(arriving);
    const bool stays = arriving.is_whole && outcome != Outcome::theirs;
    if (outcome == Outcome::open || (!stays && !sweep(arriving))) return;
    spdlog::info("Slots {} {}", arriving.slots, stays ? "have arrived" : "did not arrive, and their keys are dropped");
    drop_staged_pages(keyspace);
  } else {
    return;
  }
  sweep_.reset();
  note_passages(keyspace, {});
}

// Returns whether all the keys have gone.
bool Mover::sweep(const Passage& passage) {
  if (!sweep_) {
    spdlog::debug("Move {} deletes its keys here", passage.move);
    sweep_.emplace(Sweep{slots_of(passage)});
  }
  Keyspace& keyspace = local_.engine().keyspace();
  const int db = slotted_databases.at(sweep_->database);
  std::vector<Bytes> keys;
  for (int steps = 0; steps < max_sweep_steps && keys.size() < max_keys_swept && !sweep_->walk.is_done(); ++steps) {
    sweep_->walk.step(keyspace.values(db), [&](const Value& value) { keys.emplace_back(value.key()); });
  }
  for (const View key : keys) {
    WriteAny{keyspace, db, key}.emit_quietly(DropKey{});
    if (db != 0) keyspace.note_queue_change({0, key});
  }
  if (!sweep_->walk.is_done()) return false;
  sweep_->walk = SlotWalk{sweep_->slots};
  return ++sweep_->database == slotted_databases.size();
}

void Mover::drive(const Move& move) {
  if (move.id != move_id_) start_sending(move);
  if (sender_) sender_->step();
  if (sender_ && !sender_->failure().empty()) give_up(sender_->failure());
  if (move.id != move_id_) return;

  // A change of owner that is in doubt is settled by trying it again: only one change to this revision can land.
  if (!sender_) {
    propose(records_.map->with_move_undone(failure_));
  } else if (sender_->is_complete() && (has_proposed_change_ || coordinator_.is_reachable())) {
    if (!std::exchange(has_proposed_change_, true)) spdlog::debug("Move {} changes the owner", move.id);
    propose(records_.map->with_move_done());
  } else if (sender_->is_complete()) {
    give_up("etcd could not be reached");
  }
}

void Mover::start_sending(const Move& move) {
  const Passages& passages = passages_in(local_.engine().keyspace());
  const bool was_begun = passages.leaving.is_of(map_token_, move.id);
  if (!was_begun && (!passages.vanishes() || !local_.storage().commit())) return;
  move_id_ = move.id;
  has_proposed_change_ = was_begun;  // The last leader may have.
  const Bytes target = records_.leader_of(move.to);
  if (was_begun) return give_up("the source changed its leader");
  if (target.empty()) return give_up("the target has no leader");
  spdlog::info("Moving slots {} to {} at {}", spell_slots(move.slots), move.to, target);
  sender_.emplace(local_, dialer_.dial(target), map_token_, move);
}

// The slots can be served again at once, unless a change of owner may still land.
void Mover::give_up(Bytes reason) {
  failure_ = std::move(reason);
  spdlog::warn("The move is rolled back: {}", failure_);
  sender_.reset();
  Keyspace& keyspace = local_.engine().keyspace();
  if (!has_proposed_change_ && passages_in(keyspace).leaving) note_passages(keyspace, {});
}

void Mover::propose(const SlotMap& next) {
  if (coordinator_.is_reachable() && !coordinator_.is_proposing()) coordinator_.propose(records_.swap_map(next));
}

}  // namespace millrace::cluster
