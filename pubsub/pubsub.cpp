#include "pubsub/pubsub.h"

#include "broker/access/users.h"
#include "broker/base/glob.h"
#include "broker/builtin/last_word.h"
#include "broker/engine/engine.h"
#include "pubsub/hub.h"
#include "pubsub/notifier.h"

namespace millrace::pubsub {
namespace {

constexpr Access access_to(Kind kind) { return kind == Kind::shard ? Access::route : Access::none; }

KeyUse use_of(Kind kind, View name) {
  return {name, nullptr, false, kind == Kind::pattern ? Need::pattern : Need::channel};
}

Words note_channels(const Call& call, Kind kind, Words names) {
  if (call.inspected) [[unlikely]] {
    for (const View name : names) call.inspected->push_back(use_of(kind, name));
  }
  return names;
}

template <Kind Of>
struct Name : View {
  static constexpr Shape shape{.access = access_to(Of)};

  static Name parse(Arguments& arguments) {
    return {note_channels(arguments.call(), Of, arguments.take_words(1)).front()};
  }
};

template <Kind Of, int Fewest>
struct Names : Words {
  static constexpr Shape shape{.words = Fewest, .variable = true, .access = access_to(Of)};

  static Names parse(Arguments& arguments) {
    const Words names = arguments.take<Words>();
    // Only leaving needs no name, and it needs no permission either.
    return {Fewest == 0 ? names : note_channels(arguments.call(), Of, names)};
  }
};

void confirm(Reply& usual, View event, std::optional<View> name, Session& session, Kind kind) {
  Reply& reply = session.is_muted() ? session.direct_reply() : usual;
  reply.push(3);
  reply.bulk(event);
  reply.send(name);
  reply.send(kind == Kind::shard ? session.shard_channels : session.channels + session.patterns);
}

template <Kind Of>
void subscribe(Hub& hub, Session& session, Reply& reply, Names<Of, 1> names) {
  for (const View name : names) {
    hub.subscriptions.add(session, Of, name);
    confirm(reply, traits(Of).subscribed, name, session, Of);
  }
}

template <Kind Of>
void unsubscribe(Hub& hub, Session& session, Reply& reply, Names<Of, 0> names) {
  const auto leave = [&](View name) {
    hub.subscriptions.remove(session, Of, name);
    confirm(reply, traits(Of).unsubscribed, name, session, Of);
  };
  if (!names.empty()) {
    std::ranges::for_each(names, leave);
  } else if (session.*traits(Of).count > 0) {
    std::ranges::for_each(hub.subscriptions.names_of(session, Of), leave);
  } else {
    confirm(reply, traits(Of).unsubscribed, std::nullopt, session, Of);
  }
}

template <Kind To>
size_t publish(Hub& hub, Name<To> channel, View message) {
  if (To == Kind::channel && hub.broadcast) hub.broadcast(channel, message);
  return hub.publish(To, channel, message);
}

template <Kind Of>
std::vector<View> list_channels(Hub& hub, LastWord pattern) {
  std::vector<View> names;
  for (const auto& [name, topic] : hub.subscriptions.topics(Of)) {
    if (glob_matches(pattern.word.value_or("*"), name)) names.push_back(name);
  }
  return names;
}

template <Kind Of>
void count_subscribers(Hub& hub, Reply& reply, std::optional<Words> given) {
  const Words names = given.value_or(Words{});
  reply.array(names.size() * 2);
  for (const View name : names) {
    const Topic* topic = hub.subscriptions.find(Of, name);
    reply.bulk(name);
    reply.send(topic ? topic->subscribers.size() : 0);
  }
}

size_t count_patterns(Hub& hub) { return hub.subscriptions.topics(Kind::pattern).size(); }

bool may_keep_subscriptions(const Hub& hub, const Session& session) {
  return !session.is_subscribed() ||
         std::ranges::all_of(std::array{Kind::channel, Kind::pattern, Kind::shard}, [&](Kind kind) {
           return std::ranges::all_of(hub.subscriptions.names_of(session, kind),
                                      [&](View name) { return session.user->may_use(use_of(kind, name)); });
         });
}

}  // namespace

PubSub::PubSub(Engine& engine)
    : engine_{engine}, hub_{std::make_unique<Hub>()}, notifier_{std::make_unique<Notifier>(*hub_)} {
  engine.on_forget([hub = hub_.get()](Session& session) { hub->subscriptions.remove_all(session); });
  engine.users().on_change(
      [hub = hub_.get()](const Session& session) { return may_keep_subscriptions(*hub, session); });
}

PubSub::~PubSub() { engine_.keyspace().events().send_to(nullptr); }

void PubSub::limit_output(size_t bytes) { hub_->output_limit = bytes; }

void PubSub::publish_events(View letters) {
  notifier_->selection = EventSelection::parse(letters).value_or(EventSelection{});
  engine_.keyspace().events().send_to(notifier_->selection.publishes_anything() ? notifier_.get() : nullptr);
}

void PubSub::forward_to(Forward forward) { hub_->forward = std::move(forward); }

void PubSub::broadcast_with(Broadcast broadcast) { hub_->broadcast = std::move(broadcast); }

void PubSub::close_shard_channels(const SlotSet& slots) {
  std::vector<std::pair<Session*, Bytes>> ended;
  for (const auto& [name, topic] : hub_->subscriptions.topics(Kind::shard)) {
    if (!slots[hash_slot_of(name)]) continue;
    for (const Subscriber* subscriber : topic->subscribers) ended.emplace_back(&subscriber->session, name);
  }
  for (const auto& [session, name] : ended) {
    hub_->subscriptions.remove(*session, Kind::shard, name);
    confirm(session->direct_reply(), traits(Kind::shard).unsubscribed, name, *session, Kind::shard);
    session->request_send();
  }
}

void PubSub::publish_here(bool is_sharded, View channel, View payload) {
  hub_->publish_here(is_sharded ? Kind::shard : Kind::channel, channel, payload);
}

void PubSub::reset_stats() { hub_->dropped_subscribers = 0; }

Stats PubSub::stats() const {
  const auto count = [&](Kind kind) { return hub_->subscriptions.topics(kind).size(); };
  return {count(Kind::channel), count(Kind::pattern), count(Kind::shard), hub_->dropped_subscribers};
}

void PubSub::visit_topics(const std::function<bool(const TopicSummary&)>& visit) const {
  for (const Kind kind : {Kind::pattern, Kind::channel, Kind::shard}) {
    for (const auto& [name, topic] : hub_->subscriptions.topics(kind)) {
      if (!visit({traits(kind).subscribed, name, topic->subscribers.size()})) return;
    }
  }
}

void PubSub::register_commands(Registry& registry) {
  using enum Flags;
  using enum Kind;
  const Registry::Group group = registry.group("pubsub");
  constexpr Flags listening = while_subscribed | no_script;
  Hub* const hub = hub_.get();
  group.add<subscribe<channel>>({"SUBSCRIBE", "channel [channel ...]", "Listens to channels.", listening}, hub);
  group.add<unsubscribe<channel>>(
      {"UNSUBSCRIBE", "[channel [channel ...]]", "Stops listening to some channels, or to all.", listening}, hub);
  group.add<subscribe<pattern>>(
      {"PSUBSCRIBE", "pattern [pattern ...]", "Listens to the channels that match patterns.", listening}, hub);
  group.add<unsubscribe<pattern>>(
      {"PUNSUBSCRIBE", "[pattern [pattern ...]]", "Stops listening to some patterns, or to all.", listening}, hub);
  group.add<subscribe<shard>>({"SSUBSCRIBE", "channel [channel ...]", "Listens to shard channels.", listening}, hub);
  group.add<unsubscribe<shard>>(
      {"SUNSUBSCRIBE", "[channel [channel ...]]", "Stops listening to some shard channels, or to all.", listening},
      hub);
  group.add<publish<channel>>({"PUBLISH", "channel message",
                               "Sends a message to those who listen to a channel, and counts them.", fast | may_write},
                              hub);
  group.add<publish<shard>>(
      {"SPUBLISH", "channel message", "Sends a message to those who listen to a shard channel, and counts them.",
       fast | may_write},
      hub);

  group.add_container("PUBSUB", "Inspects subscriptions.");
  group.add<list_channels<channel>>({"PUBSUB CHANNELS", "[pattern]", "Gives the channels that have subscribers."}, hub);
  group.add<count_subscribers<channel>>(
      {"PUBSUB NUMSUB", "[channel [channel ...]]", "Counts the subscribers of channels."}, hub);
  group.add<count_patterns>({"PUBSUB NUMPAT", "", "Counts the patterns that have subscribers."}, hub);
  group.add<list_channels<shard>>(
      {"PUBSUB SHARDCHANNELS", "[pattern]", "Gives the shard channels that have subscribers."}, hub);
  group.add<count_subscribers<shard>>(
      {"PUBSUB SHARDNUMSUB", "[channel [channel ...]]", "Counts the subscribers of shard channels."}, hub);
}

}  // namespace millrace::pubsub
