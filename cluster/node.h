#pragma once

#include <functional>
#include <memory>

#include "broker/commands/wait.h"
#include "cluster/host.h"
#include "cluster/node_options.h"
#include "cluster/status.h"

namespace millrace {
class Engine;
class Registry;
class Session;
}  // namespace millrace

namespace millrace::persistence {
class Disk;
}

namespace millrace::cluster {

struct ClusterRecords;
enum class Purpose : uint8_t;

/// A broker among others. One that has nothing to do with any other pays nothing for it.
class Node {
 public:
  /// Registers the types and effects of replication and shards, and REPLICATE.
  Node(Registry& registry, Engine& engine, Host& host);
  ~Node();

  /// A lone broker has its data open when this returns. Any other opens it in its first batch, and answers meanwhile.
  /// Throws std::runtime_error if the folder is another group's.
  void start(persistence::Disk& disk, NodeOptions options);
  /// The host calls it now and then while it opens its data.
  void note_loading();
  /// Call it after each batch, from the signal to stop until it returns true. A leader hands over first.
  bool prepare_to_stop();
  /// Call it before the host shuts its data down.
  void stop();
  /// The disk has failed, or has given back other bytes than it took.
  void distrust_data();

  Status status() const;
  /// As this node last saw them. Null outside a cluster.
  const ClusterRecords* cluster() const;
  /// The same as `leads(status().phase)`, but cheap.
  bool is_leader() const;
  /// Whether all the data is committed, and so may go into a snapshot at once.
  bool is_all_committed() const;

  /// These are for commands, and refuse with a CommandError. With an empty address, the first ends the copying.
  void copy_from(View address);
  void hand_over(View successor);
  /// Gives `answer` the number of followers that have all the writes so far, once there are `wanted` or at the timeout.
  /// If there are enough already, it returns their number instead.
  OrWait<int64_t> await_followers(Session& session, int64_t wanted, bool synced, Timeout timeout,
                                  std::function<void(Reply&, int64_t)> answer);

  /// For REPLICATE.
  void accept(Session& session, Purpose purpose);

 private:
  class Parts;

  Engine& engine_;
  Host& host_;
  std::unique_ptr<Parts> parts_;
};

}  // namespace millrace::cluster
