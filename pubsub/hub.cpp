#include "pubsub/hub.h"

#include <spdlog/spdlog.h>

namespace millrace::pubsub {
namespace {

// A payload of this size gets a slab of its own, which the frames of every pattern and protocol share.
constexpr size_t large_payload_size = 16 * kib;

}  // namespace

struct Hub::Message {
  View channel;
  View payload;
  Output large_payload;

  void encode(Output& frame, Protocol protocol, Kind kind, const Topic& topic) {
    RespReply reply{frame, protocol};
    reply.push(kind == Kind::pattern ? 4 : 3);
    reply.bulk(traits(kind).message);
    if (kind == Kind::pattern) reply.bulk(topic.name);
    reply.bulk(channel);
    if (payload.size() < large_payload_size) {
      reply.bulk(payload);
      return;
    }
    if (large_payload.empty()) RespReply{large_payload}.bulk(payload);
    frame.share(large_payload);
  }
};

size_t Hub::publish_here(Kind kind, View channel, View payload) {
  Message message{channel, payload, Output{}};
  size_t deliveries = 0;
  if (const Topic* topic = subscriptions.find(kind, channel)) deliveries += deliver(kind, *topic, message);
  if (kind == Kind::channel) {
    subscriptions.patterns().for_each_matching(
        channel, [&](const Topic& pattern) { deliveries += deliver(Kind::pattern, pattern, message); });
  }
  return deliveries;
}

size_t Hub::deliver(Kind kind, const Topic& topic, Message& message) {
  Frames& frames = frames_.of(kind);
  size_t deliveries = 0;
  for (Subscriber* subscriber : topic.subscribers) {
    Session& session = subscriber->session;
    if (session.is_closing()) continue;
    if (subscriber->lag.measure(session.backlog()) > output_limit) [[unlikely]] {
      drop(session);
      continue;
    }
    Output& frame = session.protocol() == Protocol::resp2 ? frames.resp2 : frames.resp3;
    if (frame.empty()) message.encode(frame, session.protocol(), kind, topic);
    session.push(frame);
    ++deliveries;
  }
  frames.resp2.clear();
  frames.resp3.clear();
  return deliveries;
}

void Hub::drop(Session& session) {
  spdlog::warn("Dropping subscriber id={} addr={} name={}: {} unsent bytes are past the pubsub-output-limit of {}",
               session.id, session.address, session.name, session.backlog(), output_limit);
  ++dropped_subscribers;
  session.drop();
}

}  // namespace millrace::pubsub
