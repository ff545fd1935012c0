// The part of the engine that keeps a node of a cluster to its own slots.

#include <absl/cleanup/cleanup.h>

#include "broker/access/users.h"
#include "broker/engine/engine.h"
#include "broker/engine/transaction.h"
#include "broker/limits/admission.h"

namespace millrace {
namespace {

constexpr View cross_slot = "CROSSSLOT Keys in request don't hash to the same slot";

void join(std::optional<HashSlot>& slot, HashSlot other) {
  if (slot.value_or(other) != other) refuse(cross_slot);
  slot = other;
}

bool is_exec(const Session& session, const Command& command) { return session.transaction && command.id == "exec"; }

}  // namespace

void Engine::set_routing(Routing routing) {
  // A message may be held because its target was on another shard.
  if (routing_ && (routing.served & ~routing_->served).any()) admission_->held_lines().dismiss_all();
  routing_ = std::move(routing);
  holds_slots_ = routing_->held.any();
  keyspace_.serve_slots(&routing_->served);
  for (const auto& [id, session] : sessions_) {
    const std::optional<HashSlot> slot = session->is_blocked() ? session->slot : std::nullopt;
    if (slot && !routing_->served[*slot] && !routing_->held[*slot]) unblock(*session, routing_->redirection(*slot));
  }
  resume_held();
}

std::optional<HashSlot> Engine::slot_named_by(const Command& command, Words words) {
  std::optional<HashSlot> slot;
  if (!command.has(Flags::movable_keys)) {
    const auto [first, last, step] = command.keys;
    const int end = last < 0 ? static_cast<int>(words.size()) + last : last;
    for (int i = first; first > 0 && i <= end; i += step) join(slot, hash_slot_of(words[i]));
    return slot;
  }
  routed_keys_.clear();
  try {
    Call call{*this, keyspace_, internal_, internal_.reply_, command, words, 0, Origin::broker, &routed_keys_};
    command.run(call);
  } catch (const CommandError&) {
    return std::nullopt;  // It will be refused in the same way when it is run.
  }
  for (const KeyUse& use : routed_keys_) {
    if (use.is_key()) join(slot, hash_slot_of(use.name));
  }
  return slot;
}

std::optional<HashSlot> Engine::slot_of(const Session& session, const Command& command, Words words) {
  if (!is_exec(session, command)) [[likely]]
    return slot_named_by(command, words);
  std::optional<HashSlot> slot;
  for (const auto& [queued, request] : session.transaction->queue) {
    if (const auto named = slot_named_by(*queued, request.words())) join(slot, *named);
  }
  return slot;
}

bool Engine::can_run_in(HashSlot slot, const Session& session, const Command& command) const {
  using enum Service::Level;
  if (routing_->served[slot] && (service_.level == full || service_.level == held)) [[likely]]
    return true;
  if (command.id == "sunsubscribe") return true;
  if (!routing_->served[slot] || service_.level == none) return false;
  if (is_exec(session, command)) {
    return std::ranges::all_of(session.transaction->queue,
                               [&](const auto& queued) { return can_run_in(slot, session, *queued.command); });
  }
  return !command.uses_data() || (session.reads_from_follower && command.has(Flags::readonly));
}

void Engine::route(Session& session, Origin origin, const Command& command, Words words) {
  if (origin == Origin::broker) {
    // Only data from before the cluster can have a target in another slot.
    const auto slot = command.has(Flags::write) ? slot_named_by(command, words) : std::nullopt;
    if (slot && !routing_->served[*slot]) refuse("CROSSSLOT the target is in a slot of another shard");
  } else if (origin == Origin::script) {
    const auto slot = slot_named_by(command, words);
    if (!slot || slot == running_->slot) return;
    if (running_->slot) refuse("ERR Script attempted to access keys that do not hash to the same slot");
    if (!can_run_in(*slot, *running_, command))
      refuse("ERR Script attempted to access a non local key in a cluster node");
    running_->slot = slot;
  } else {
    absl::Cleanup discard = [&] {
      if (is_exec(session, command)) session.end_transaction();
    };
    const auto slot = session.slot = slot_of(session, command, words);
    if (slot && !can_run_in(*slot, session, command)) refuse(routing_->redirection(*slot));
    std::move(discard).Cancel();
  }
}

void Engine::check_delegated(const Call& call, Words request) {
  users_->check_delegated(call, request);
  if (!routing_) return;
  std::optional<HashSlot> slot = (call.origin == Origin::script ? *running_ : call.session).slot;
  if (const auto named = slot_named_by(registry_.resolve(request), request)) join(slot, *named);
}

}  // namespace millrace
