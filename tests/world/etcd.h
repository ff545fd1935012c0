#pragma once

#include "cluster/coordinator.h"
#include "tests/world/network.h"

namespace millrace::test::sim {

/// An etcd that is as unhelpful as the contract of Coordinator allows. Hosts reach it through the network.
class Etcd {
 public:
  static constexpr View address = "etcd";

  /// What becomes of a proposal. After all but the first, its node waits in vain for an answer.
  enum class Fate : uint8_t { answered, unanswered, lost, held };

  Etcd(Timeline& timeline, Network& network);

  std::unique_ptr<cluster::Coordinator> connect(Host& host, Bytes prefix);

  /// These are the operator's, and take no time.
  cluster::Entries read(View prefix) const;
  bool apply(View prefix, const cluster::Change& change);
  /// Leases do not run out while it is down.
  void set_up(bool is_up);
  /// It starts again with no keys, from the first revision.
  void wipe();
  /// As if their renewals had been lost.
  void end_leases();

  size_t held_proposals() const { return held_.size(); }
  /// Tries them now, and returns how many were made.
  size_t land_held_proposals();

  std::function<Fate(const Host&)> choose_fate = [](const Host& /*host*/) { return Fate::answered; };
  /// These hosts hear of changes only with the answers to their own proposals.
  std::set<Bytes> stale_hosts;
  Duration most_delay = 3ms;
  Duration lease_time = 3s;

 private:
  struct Stored {
    cluster::Entry entry;
    uint64_t lease = 0;
  };
  struct Watch;
  class Connection;

  bool reaches(const Watch& watch) const;
  void tick();
  void renew(Watch& watch);
  void revoke(uint64_t lease);
  void note_change();
  void refresh(const std::shared_ptr<Watch>& watch, uint64_t answered_proposal = 0);
  void propose(const std::shared_ptr<Watch>& watch, cluster::Change change);
  Duration delay() { return timeline_.between(most_delay / 10, most_delay); }

  Timeline& timeline_;
  Network& network_;
  bool is_up_ = true;
  std::map<Bytes, Stored, std::less<>> keys_;
  int64_t revision_ = 1;
  uint64_t version_ = 1;  // Unlike the revision, it never goes back.
  std::map<uint64_t, Instant> leases_;
  uint64_t last_lease_ = 0;
  std::list<std::shared_ptr<Watch>> watches_;
  std::vector<std::pair<Bytes, cluster::Change>> held_;  // With their prefixes.
};

}  // namespace millrace::test::sim
