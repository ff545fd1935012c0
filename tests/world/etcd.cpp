#include "tests/world/etcd.h"

namespace millrace::test::sim {
namespace {

constexpr Duration time_between_renewals = 250ms;
constexpr Duration proposal_timeout = 1s;
constexpr Duration silence_before_unreachable = 2s;
constexpr Duration longest_hang_of_engine = 3s;

}  // namespace

/// What the threads of one node's client know.
struct Etcd::Watch {
  struct News {
    std::shared_ptr<const cluster::Entries> entries;
    bool is_reachable = false;
    bool is_proposing = false;

    bool operator==(const News&) const = default;
  };

  void end_proposal(uint64_t number) {
    if (number != proposals) return;
    news.is_proposing = false;
    host.wake();
  }

  Host& host;
  Bytes prefix;
  uint64_t lease;
  Instant polled_at;
  Instant heard_at = polled_at;
  Bytes key;
  Bytes value;
  News news;
  uint64_t version_sent = 0;
  Instant sent_for;
  uint64_t proposals = 0;
  bool is_closed = false;
};

class Etcd::Connection final : public cluster::Coordinator {
 public:
  Connection(Etcd& etcd, std::shared_ptr<Watch> watch) : etcd_{etcd}, watch_{std::move(watch)} {}
  Connection(const Connection&) = delete;
  ~Connection() override {
    const bool says_goodbye = etcd_.reaches(*watch_);
    watch_->is_closed = true;
    etcd_.watches_.remove(watch_);
    if (says_goodbye) etcd_.revoke(watch_->lease);
  }

  bool poll() override {
    keep_alive();
    return std::exchange(told_, watch_->news) != watch_->news;
  }
  void keep_alive() override { watch_->polled_at = etcd_.timeline_.now(); }

  const cluster::Entries* entries() const override { return told_.entries.get(); }
  bool is_reachable() const override { return told_.is_reachable; }
  bool is_proposing() const override { return told_.is_proposing; }

  void announce(Bytes key, Bytes value) override {
    watch_->key = watch_->prefix + key;
    watch_->value = std::move(value);
    etcd_.timeline_.after(etcd_.delay(), [&etcd = etcd_, watch = watch_] { etcd.renew(*watch); });
  }

  void propose(cluster::Change change) override {
    if (told_.is_proposing) throw std::logic_error{"it proposes two changes at once"};
    told_.is_proposing = watch_->news.is_proposing = true;
    etcd_.propose(watch_, std::move(change));
  }

 private:
  Etcd& etcd_;
  std::shared_ptr<Watch> watch_;
  Watch::News told_;
};

Etcd::Etcd(Timeline& timeline, Network& network) : timeline_{timeline}, network_{network} { tick(); }

std::unique_ptr<cluster::Coordinator> Etcd::connect(Host& host, Bytes prefix) {
  watches_.push_back(std::make_shared<Watch>(Watch{host, std::move(prefix), ++last_lease_, timeline_.now()}));
  refresh(watches_.back());
  return std::make_unique<Connection>(*this, watches_.back());
}

cluster::Entries Etcd::read(View prefix) const {
  cluster::Entries entries;
  for (const auto& [key, stored] : keys_) {
    if (key.starts_with(prefix)) entries.emplace(key.substr(prefix.size()), stored.entry);
  }
  return entries;
}

bool Etcd::apply(View prefix, const cluster::Change& change) {
  for (const auto& [key, revision] : change.expected) {
    const auto found = keys_.find(Bytes{prefix} + key);
    if (revision != (found == keys_.end() ? 0 : found->second.entry.revision)) return false;
  }
  note_change();
  for (const auto& [key, value] : change.writes) {
    keys_.erase(Bytes{prefix} + key);
    if (value) keys_[Bytes{prefix} + key] = {{*value, revision_}};
  }
  return true;
}

void Etcd::set_up(bool is_up) {
  if (std::exchange(is_up_, is_up)) return;
  for (auto& [lease, end] : leases_) end = timeline_.now() + lease_time;
}

void Etcd::wipe() {
  note_change();
  keys_.clear();
  leases_.clear();
  revision_ = 1;
}

void Etcd::end_leases() {
  while (!leases_.empty()) revoke(leases_.begin()->first);
}

size_t Etcd::land_held_proposals() {
  size_t made = 0;
  for (const auto& [prefix, change] : std::exchange(held_, {})) made += apply(prefix, change) ? 1 : 0;
  return made;
}

bool Etcd::reaches(const Watch& watch) const {
  const bool is_awake = watch.host.state == Host::State::running || watch.host.state == Host::State::busy;
  return is_up_ && is_awake && !watch.is_closed && network_.connects(watch.host.address, address);
}

void Etcd::tick() {
  timeline_.after(time_between_renewals, [this] { tick(); });
  for (const auto& watch : watches_) {
    if (reaches(*watch)) watch->heard_at = timeline_.now();
    const bool is_reachable = watch->news.entries && timeline_.now() < watch->heard_at + silence_before_unreachable;
    if (std::exchange(watch->news.is_reachable, is_reachable) != is_reachable) watch->host.wake();
    renew(*watch);
    refresh(watch);
  }
  for (const auto& [lease, end] : std::map{leases_}) {
    if (is_up_ && end <= timeline_.now()) revoke(lease);
  }
}

void Etcd::renew(Watch& watch) {
  if (watch.key.empty() || !reaches(watch) || timeline_.now() > watch.polled_at + longest_hang_of_engine) return;
  leases_[watch.lease] = timeline_.now() + lease_time;
  Stored& stored = keys_[watch.key];
  if (stored.lease == watch.lease && stored.entry.value == watch.value) return;
  note_change();
  stored = {{watch.value, revision_}, watch.lease};
  std::erase_if(keys_, [&](const auto& each) { return each.second.lease == watch.lease && each.first != watch.key; });
}

void Etcd::revoke(uint64_t lease) {
  leases_.erase(lease);
  if (std::erase_if(keys_, [&](const auto& each) { return each.second.lease == lease; }) > 0) note_change();
}

void Etcd::note_change() {
  ++revision_;
  ++version_;
  timeline_.after({}, [this] {
    for (const auto& watch : watches_) refresh(watch);
  });
}

void Etcd::refresh(const std::shared_ptr<Watch>& watch, uint64_t answered_proposal) {
  const bool is_due = watch->version_sent != version_ && !stale_hosts.contains(watch->host.address);
  if (!reaches(*watch) || (!is_due && answered_proposal == 0)) return;
  watch->version_sent = version_;
  watch->sent_for = std::max(watch->sent_for, timeline_.now() + delay());
  const auto entries = std::make_shared<const cluster::Entries>(read(watch->prefix));
  timeline_.at(watch->sent_for, [watch, entries, answered_proposal] {
    watch->news.entries = entries;
    watch->news.is_reachable = true;
    watch->end_proposal(answered_proposal);
    watch->host.wake();
  });
}

void Etcd::propose(const std::shared_ptr<Watch>& watch, cluster::Change change) {
  const uint64_t number = ++watch->proposals;
  timeline_.after(proposal_timeout, [watch, number] { watch->end_proposal(number); });
  const bool leaves =
      is_up_ && watch->host.state == Host::State::running && network_.connects(watch->host.address, address);
  const Fate fate = leaves ? choose_fate(watch->host) : Fate::lost;
  if (fate == Fate::held) held_.emplace_back(watch->prefix, change);
  if (fate == Fate::held || fate == Fate::lost) return;
  timeline_.after(delay(), [this, watch, number, fate, change = std::move(change)] {
    apply(watch->prefix, change);
    if (fate == Fate::answered) refresh(watch, number);
  });
}

}  // namespace millrace::test::sim
