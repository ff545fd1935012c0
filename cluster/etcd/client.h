#pragma once

#include "cluster/etcd/gateway.h"

namespace millrace::cluster::etcd {

/// The keys under a prefix, at one revision.
struct Snapshot {
  Entries entries;
  int64_t revision = 0;
  Bytes cluster_id;
};

struct Event {
  Bytes key;
  int64_t revision = 0;
  std::optional<Bytes> value;  // Nothing if it was deleted.
};

struct Outcome {
  bool is_made = false;
  int64_t revision = 0;  // etcd's, afterwards.
};

using LeaseId = int64_t;

/// A blocking client for the keys under one prefix, which it adds and takes off. Each call is tried on one member,
/// and throws Error; after a failure the next call goes to the next member. The thread must block or ignore SIGPIPE.
class Client {
 public:
  Client(Endpoints& endpoints, Bytes prefix, Duration patience)
      : endpoints_{endpoints}, prefix_{std::move(prefix)}, gateway_{endpoints, patience} {}

  /// A quorum confirms that it is the latest.
  Snapshot read() { return range(false); }
  /// The same with no values.
  Snapshot list() { return range(true); }
  /// What it writes goes under `lease`, unless that is zero.
  Outcome commit(const Change& change, LeaseId lease = 0);

  LeaseId grant(std::chrono::seconds time_to_live);
  /// Returns false if it has lapsed. Success does not show that there is a quorum.
  bool renew(LeaseId lease);
  void revoke(LeaseId lease);

  /// Gives `take` all changes after `revision` in order, and never part of a revision. It ends only by an Error,
  /// which is a refusal if etcd has compacted that history away.
  void watch(int64_t revision, const std::function<void(const std::vector<Event>&)>& take);

  /// Makes a call that is safe to repeat on each member in turn, until one answers.
  template <class Call>
  auto on_any_member(Call call) {
    Bytes causes;
    for (size_t left = endpoints_.size();; --left) {
      try {
        return std::invoke(call, *this);
      } catch (const Error& error) {
        causes.append(causes.empty() ? "" : "; ").append(error.what());
        if (error.kind != Error::Kind::failed || left == 1) throw Error{error.kind, causes};
      }
    }
  }

  Gateway& gateway() { return gateway_; }
  /// Any thread may end the present call, or else the next.
  void interrupt() const { gateway_.channel().interrupt(); }

 private:
  Snapshot range(bool keys_only);
  nlohmann::json whole_prefix() const;
  Event event_from(const nlohmann::json& pair) const;

  Endpoints& endpoints_;
  Bytes prefix_;
  Gateway gateway_;
};

}  // namespace millrace::cluster::etcd
