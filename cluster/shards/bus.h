#pragma once

#include <deque>
#include <list>
#include <set>

#include "cluster/replication/introduction.h"
#include "cluster/replication/local_copy.h"
#include "cluster/replication/wire.h"

namespace millrace::cluster {

/// Takes what is published on this node to the other nodes of the cluster. It connects to them when it first has
/// something to say, so a cluster that publishes nothing has no such links.
class Bus {
 public:
  Bus(LocalCopy& local, Dialer& dialer) : local_{local}, dialer_{dialer} {}

  void accept(std::unique_ptr<Link> link) { incoming_.emplace_back(std::move(link)); }
  /// The addresses of those that get the messages in no other way.
  void set_audience(const std::set<Bytes>& addresses);
  void publish(View channel, View payload);

  /// For `Replication::before_commit` and `after_commit`.
  void receive();
  void send();

 private:
  struct Outlet {
    std::optional<wire::Channel> channel;
    std::optional<Introduction> introduction;
    Bytes waiting;  // For the introduction to end.
    Instant retry_at;
  };
  /// Messages may tell of writes, so they wait until those are committed.
  struct Parcel {
    uint64_t position;
    Bytes messages;
  };

  void send_to(const Bytes& address, Outlet& outlet, View messages);
  void advance(Outlet& outlet) const;

  LocalCopy& local_;
  Dialer& dialer_;
  std::list<wire::Channel> incoming_;
  std::map<Bytes, Outlet> outlets_;
  bool is_introducing_ = false;
  Buffer open_;
  std::deque<Parcel> parcels_;
};

}  // namespace millrace::cluster
