// The pages about clients, and about what they listen to.

#include "server/web/api/routes.h"
#include "server/web/ranking.h"

namespace millrace::web {
namespace {

// How many a request looks at, on the engine's thread.
constexpr size_t max_searched_clients = 2000;
constexpr size_t max_searched_channels = 5000;
constexpr size_t max_tail_messages = 200;

struct TopicKind {
  View name;
  View command;
};
constexpr std::array<TopicKind, 3> topic_kinds{
    {{"channel", "subscribe"}, {"pattern", "psubscribe"}, {"shard", "ssubscribe"}}};

View state_of(const Session& session) {
  if (!session.authenticated) return "not logged in";
  if (session.is_blocked() || session.is_held_by_pause()) return "blocked";
  if (session.is_subscribed()) return "subscribed";
  if (session.is_monitor) return "monitor";
  return session.transaction ? "in transaction" : "";
}

Json describe_client(const Session& session, Millis now) {
  return {{"id", session.id},
          {"address", bytes_json(session.address)},
          {"name", bytes_json(session.name)},
          {"library", bytes_json(session.library_name)},
          {"user", bytes_json(session.user->name())},
          {"db", session.db},
          {"state", state_of(session)},
          {"command", session.last_command ? View{session.last_command->id} : ""},
          {"age", std::max<Millis>(now - session.connected_at, 0)},
          {"idle", std::max<Millis>(now - session.active_at, 0)},
          {"unsent", session.unsent_output()}};
}

/// Reads the messages of a tail, which are arrays of bulk strings.
class FrameParser {
 public:
  explicit FrameParser(View frames) : rest_{frames} {}

  /// Nothing at the end, or if the next is cut before its payload.
  std::optional<Json> next() {
    const auto words = take_length();
    Json channel;
    Json payload;
    for (size_t i = 0; i < words.value_or(0); ++i) {
      const auto size = take_length();
      if (!size) return std::nullopt;
      const View word = rest_.substr(0, *size);
      rest_.remove_prefix(std::min(rest_.size(), *size + 2));
      channel = std::exchange(payload, bytes_json(word.substr(0, max_whole_size)));
      if (*size > std::min(word.size(), max_whole_size)) payload = {{"start", payload}, {"size", *size}};
    }
    if (!words) return std::nullopt;
    return Json{{"channel", std::move(channel)}, {"value", std::move(payload)}};
  }

 private:
  std::optional<size_t> take_length() {
    const size_t end = rest_.find("\r\n");
    if (end == View::npos || end == 0) return std::nullopt;
    const auto length = parse_integer(rest_.substr(1, end - 1));
    rest_.remove_prefix(end + 2);
    return length;
  }

  View rest_;
};

}  // namespace

Json list_clients(const Exchange& exchange) {
  const View search = exchange.request.option("search").value_or("");
  const size_t from = exchange.request.number("from", 0);
  return exchange.read([&](const Visit& visit) {
    visit.require({"CLIENT", "LIST"});
    const auto& sessions = visit.engine().sessions();
    Json rows = Json::array();
    auto at = sessions.lower_bound(from);
    for (size_t seen = 0; at != sessions.end() && rows.size() < page_size && seen < max_searched_clients;
         ++at, ++seen) {
      const Session& session = *at->second;
      if (matches(session.address, search) || matches(session.name, search) || matches(session.user->name(), search)) {
        rows.push_back(describe_client(session, visit.engine().now()));
      }
    }
    return Json{{"total", sessions.size()},
                {"blocked", visit.engine().blocked_sessions()},
                {"next", at == sessions.end() ? Json() : Json(at->first)},
                {"rows", std::move(rows)}};
  });
}

Json list_channels(const Exchange& exchange) {
  struct Topic {
    View kind;
    Bytes name;
    size_t subscribers;
  };
  const View search = exchange.request.option("search").value_or("");
  std::vector<Topic> topics;
  Json page = exchange.read([&](const Visit& visit) {
    visit.require({"PUBSUB", "CHANNELS"});
    size_t seen = 0;
    visit.broker().pubsub().visit_topics([&](const pubsub::TopicSummary& topic) {
      const View kind = std::ranges::find(topic_kinds, topic.subscribed_by, &TopicKind::command)->name;
      const KeyUse use{topic.name, nullptr, false, kind == "pattern" ? Need::pattern : Need::channel};
      if (topic.name.size() <= max_whole_size && matches(topic.name, search) && visit.user().may_use(use)) {
        topics.push_back({kind, Bytes{topic.name}, topic.subscribers});
      }
      return ++seen < max_searched_channels;
    });
    return Json{{"is_partial", seen == max_searched_channels}, {"total", topics.size()}, {"rows", Json::array()}};
  });

  Ranking<const Topic*> ranking{exchange.request.number("offset", 0), page_size};
  for (const Topic& topic : topics) {
    ranking.add(&topic, static_cast<double>(topic.subscribers), {topic.name, 0, topic.kind});
  }
  for (const Topic* topic : ranking.page()) {
    page["rows"].push_back(
        {{"kind", topic->kind}, {"name", bytes_json(topic->name)}, {"subscribers", topic->subscribers}});
  }
  return page;
}

Json poll_tail(const Exchange& exchange) {
  const Request& request = exchange.request;
  const auto* kind = std::ranges::find(topic_kinds, request.parameter("kind"), &TopicKind::name);
  if (kind == topic_kinds.end()) throw HttpError{status::bad_request, "The kind must be channel, pattern or shard."};
  const View id = request.parameter("id");
  const View name = request.parameter("name");
  Tails::Batch batch;
  Json page = exchange.read([&](const Visit& visit) {
    batch = exchange.tails.poll(visit, id, {kind->command, name});
    return Json{{"now", visit.engine().now()}, {"rows", Json::array()}};
  });
  FrameParser parser{batch.frames};
  while (auto message = parser.next()) {
    if (page["rows"].size() == max_tail_messages) {
      batch.has_gap = true;
      break;
    }
    page["rows"].push_back(*std::move(message));
  }
  page["has_gap"] = batch.has_gap;
  return page;
}

Json stop_tail(const Exchange& exchange) {
  const View id = exchange.request.parameter("id");
  return exchange.read([&](const Visit& visit) {
    exchange.tails.stop(visit, id);
    return Json::object();
  });
}

}  // namespace millrace::web
