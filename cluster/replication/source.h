#pragma once

#include <list>

#include "cluster/replication/feed.h"
#include "cluster/status.h"

namespace millrace::cluster {

/// The links that other nodes have made to this one. While it leads it feeds them, and otherwise it turns them away.
class Source {
 public:
  /// `group` is empty outside one.
  Source(LocalCopy& local, Bytes group) : local_{local}, group_{std::move(group)} {}

  void accept(std::unique_ptr<Link> link) { feeds_.emplace_back(local_, std::move(link)); }

  /// Begins an epoch. Returns false while the log waits for space.
  bool lead(const Epoch& epoch);
  bool is_leading() const { return epoch_.has_value(); }
  /// Tells the followers who is to lead next, if that is known.
  void stop(View successor = {});
  /// What it tells those that it turns away.
  void point_to(Bytes leader) { leader_ = std::move(leader); }
  /// A member's word of a later epoch than the one that this node has seen.
  std::optional<wire::Refusal> take_news() { return std::exchange(news_, std::nullopt); }

  /// For `Replication::before_commit` and `after_commit`.
  void receive();
  void send(bool is_stalled);
  std::optional<Duration> time_to_next_work() const;
  void forward(bool is_sharded, View channel, View payload);

  /// Keeps the log for a member that has all that is committed, as if it had just left.
  void expect(const Bytes& address) { keep_for_absent(address, local_.committed() + 1, false); }
  /// For a reader of the log that is no follower.
  void keep_log_from(uint64_t position) { also_needed_ = position; }

  const std::list<Feed>& feeds() const { return feeds_; }
  /// Adds what it knows of its followers.
  void describe(Status& status) const;

 private:
  /// A follower that may come back for the log from `position` on.
  struct Absence {
    uint64_t position;
    Instant until;
    uint64_t until_logged;
  };

  void greet(Feed& feed);
  void note_epoch(const Feed& feed, const wire::Refusal& news);
  void retire(const Feed& feed);
  void keep_for_absent(const Bytes& address, uint64_t position, bool has_taken_snapshot);
  void keep_needed_log();
  void send_messages();

  LocalCopy& local_;
  Bytes group_;
  std::optional<uint32_t> epoch_;
  Bytes leader_;
  std::optional<wire::Refusal> news_;
  std::list<Feed> feeds_;
  std::map<Bytes, Absence> absences_;  // By address.
  uint64_t unreadable_ = 0;            // The log up to here is damaged, or has been given up.
  uint64_t also_needed_ = UINT64_MAX;
  uint64_t snapshots_sent_ = 0;
  Buffer messages_;  // Published since the last batch was closed.
};

}  // namespace millrace::cluster
