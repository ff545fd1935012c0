#include "cluster/shards/shard.h"

#include <spdlog/spdlog.h>

#include "broker/base/host_port.h"

namespace millrace::cluster {

Shard::Shard(LocalCopy& local, Source& source, const NodeOptions& options)
    : local_{local},
      source_{source},
      options_{options},
      coordinator_{*options.coordinator, options.group},
      member_{local, source, coordinator_, options},
      bus_{local, *options.dialer},
      known_{.name = options.cluster} {
  local.host().broadcast_with(std::bind_front(&Bus::publish, &bus_));
  route();
  survey();
}

void Shard::accept(Purpose purpose, std::unique_ptr<Link> link) {
  if (purpose == Purpose::messages) return bus_.accept(std::move(link));
  if (mover_) return mover_->accept(std::move(link));
  wire::Channel{std::move(link)}.send(wire::Refusal{"the target has changed its leader"});
}

void Shard::before_commit() {
  member_.before_commit();
  if (coordinator_.take_change()) read_records();
  follow_leadership();
  if (mover_ && local_.engine().service().level == Service::Level::full) mover_->step();

  if (const Passages& passages = passages_in(local_.engine().keyspace()); passages != passages_) {
    passages_ = passages;
    holds_until_ = local_.now() + timing::slot_pause;
    is_routing_stale_ = true;
  }
  if (holds_until_ && local_.now() > *holds_until_) {
    holds_until_.reset();
    is_routing_stale_ = true;
  }
  if (is_routing_stale_) {
    route();
    survey();
  } else if (is_slowing_ != (mover_ && mover_->outrunning() != nullptr)) {
    route();
  }
  bus_.receive();
}

void Shard::after_commit() {
  member_.after_commit();
  bus_.send();
}

std::optional<Duration> Shard::time_to_next_work() const {
  const auto own = member_.time_to_next_work();
  const bool is_moving = mover_ && local_.engine().service().level == Service::Level::full;
  return std::min(*own, (is_moving ? mover_->time_to_next_work() : own).value_or(*own));
}

void Shard::read_records() {
  const Entries* entries = options_.coordinator->entries();
  if (entries == nullptr) return;
  const int64_t revision = stored_.map_revision;
  stored_ = ClusterRecords::read(*entries, options_.cluster);
  // A map that has gone back would send clients to shards that have deleted those keys.
  const std::optional<SlotMap>& last = known_.map;
  if (stored_.map && last && stored_.map->token == last->token && stored_.map->version < last->version)
    stored_.map.reset();

  ClusterRecords next = stored_;
  if (!next.map) next.map = last;
  for (const auto& [name, group] : known_.groups) {
    const bool is_forgotten = next.map && next.map->groups.contains(name) && !next.groups[name].state;
    if (is_forgotten) next.groups[name].state = group.state;
  }
  known_ = std::move(next);
  is_routing_stale_ = is_routing_stale_ || stored_.map_revision != revision;
  list_audience();
}

void Shard::follow_leadership() {
  if (member_.reign_token() == reign_) return;
  reign_ = member_.reign_token();
  mover_.reset();
  if (reign_ != 0) mover_.emplace(local_, source_, *options_.dialer, *options_.coordinator, stored_, options_.group);
  is_routing_stale_ = true;
  list_audience();
}

// A leader's own followers get its messages with the log.
void Shard::list_audience() {
  std::set<Bytes> addresses;
  for (const auto& [name, group] : known_.groups) {
    if (mover_ && name == options_.group) continue;
    for (const auto& [member, presence] : group.nodes) addresses.insert(address_of(member));
    if (group.state)
      std::ranges::transform(group.state->in_sync, std::inserter(addresses, addresses.end()), address_of);
  }
  addresses.erase(options_.address);
  bus_.set_audience(addresses);
}

void Shard::route() {
  is_routing_stale_ = false;
  const SlotSet leaving = slots_of(passages_.leaving);
  const SlotSet arriving = slots_of(passages_.arriving);
  const SlotSet owned = known_.map ? known_.map->slots_of(options_.group) : SlotSet{};
  passing_ = leaving | arriving;
  // The target holds requests too, since a client that the source has sent on may come before etcd's news.
  SlotSet held = leaving & owned;
  if (passages_.arriving.is_whole) held |= arriving;
  if (!mover_ || !holds_until_) held.reset();
  const SlotSet* outrunning = mover_ ? mover_->outrunning() : nullptr;
  is_slowing_ = outrunning != nullptr;
  if (outrunning) held |= *outrunning;
  local_.engine().set_routing({owned & ~passing_, held, std::bind_front(&Shard::redirection, this)});
  if (const SlotSet lost = std::exchange(owned_, owned) & ~owned; lost.any()) local_.host().on_slots_lost(lost);
}

// Keys that the map does not give this group are never deleted unless a move has taken them. It says where they are.
void Shard::survey() {
  if (!mover_) return member_.set_claims(Bytes{unsurveyed});
  SlotSet claims = slots_in_use(local_.engine().keyspace(), ~(stored_.map ? owned_ | passing_ : owned_));
  if (!passages_.arriving.is_whole) claims &= ~slots_of(passages_.arriving);
  if (!stored_.map) claims |= owned_;
  member_.set_claims(spell_slots(claims));
}

Bytes Shard::redirection(HashSlot slot) const {
  const Bytes owner{known_.map ? known_.map->owner_of(slot) : View{}};
  if (owner.empty()) return "CLUSTERDOWN Hash slot not served";
  const bool is_own = owner == options_.group;
  if (is_own && mover_ && passing_[slot]) return "TRYAGAIN The slot is moving to another shard";
  const Bytes address = is_own ? member_.known_leader() : known_.leader_of(owner);
  const auto leader = HostPort::parse(address);
  if (!leader || address == options_.address) return "CLUSTERDOWN The cluster is down";
  return fmt::format("MOVED {} {}:{}", slot, leader->host, leader->port);
}

void Shard::describe(Status& status) const {
  member_.describe(status);
  status.bytes_moved = mover_ ? mover_->bytes_sent() : 0;
}

}  // namespace millrace::cluster
