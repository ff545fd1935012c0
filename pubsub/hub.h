#pragma once

#include "pubsub/pubsub.h"
#include "pubsub/subscriptions.h"

namespace millrace::pubsub {

/// Takes each message to its subscribers.
class Hub {
 public:
  /// Sends to a shard channel, or to a channel and the patterns that match it. Returns the number of deliveries.
  size_t publish(Kind kind, View channel, View payload) {
    if (forward) forward(kind == Kind::shard, channel, payload);
    return publish_here(kind, channel, payload);
  }
  size_t publish_here(Kind kind, View channel, View payload);

  Subscriptions subscriptions;
  PubSub::Forward forward;
  PubSub::Broadcast broadcast;
  size_t output_limit = SIZE_MAX;
  uint64_t dropped_subscribers = 0;

 private:
  /// Where messages are encoded, one after another in the same slab. A subscriber that gets several in a row then
  /// holds them as one slice.
  struct Frames {
    Output resp2{64 * kib};
    Output resp3{64 * kib};
  };
  struct Message;

  size_t deliver(Kind kind, const Topic& topic, Message& message);
  void drop(Session& session);

  ByKind<Frames> frames_;
};

}  // namespace millrace::pubsub
