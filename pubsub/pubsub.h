#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "broker/base/hash_slot.h"

namespace millrace {
class Engine;
class Registry;
}  // namespace millrace

namespace millrace::pubsub {

class Hub;
class Notifier;

struct Stats {
  size_t channels = 0;
  size_t patterns = 0;
  size_t shard_channels = 0;
  uint64_t dropped_subscribers = 0;
};

/// A channel, pattern or shard channel that has subscribers.
struct TopicSummary {
  View subscribed_by;  // The command, in lower case.
  View name;
  size_t subscribers;
};

/// Channels, patterns and shard channels. None of it is data: nothing here is logged or survives a restart.
class PubSub {
 public:
  using Forward = std::function<void(bool is_sharded, View channel, View payload)>;
  using Broadcast = std::function<void(View channel, View payload)>;

  explicit PubSub(Engine& engine);
  ~PubSub();

  void register_commands(Registry& registry);
  /// A subscriber is dropped when it has more than `bytes` unsent, not counting its largest burst.
  void limit_output(size_t bytes);
  /// Publishes the keyspace events that `letters` select. They must be a valid EventSelection.
  void publish_events(View letters);
  /// It gets all that is published on this node, for the subscribers of others.
  void forward_to(Forward forward);
  /// It gets what PUBLISH sends, for the rest of a cluster.
  void broadcast_with(Broadcast broadcast);
  /// Unsubscribes everyone from the shard channels of slots that have moved away, and tells them so.
  void close_shard_channels(const SlotSet& slots);
  /// For a message from another node, or one that is for this node alone.
  void publish_here(bool is_sharded, View channel, View payload);
  Stats stats() const;
  void reset_stats();
  /// In no order, for as long as `visit` returns true.
  void visit_topics(const std::function<bool(const TopicSummary&)>& visit) const;

 private:
  Engine& engine_;
  std::unique_ptr<Hub> hub_;
  std::unique_ptr<Notifier> notifier_;
};

}  // namespace millrace::pubsub
