// The pages about one queue. They run ordinary commands, so the ACL applies as it does to any client.

#include "server/web/api/routes.h"

namespace millrace::web {
namespace {

constexpr size_t messages_per_page = 20;
// XINFO CONSUMERS sorts them all.
constexpr size_t max_listed_consumers = 1000;
constexpr JsonReply::Bounds preview_bounds{.elements = 40};
constexpr JsonReply::Bounds reading_bounds{.string_size = 256 * kib, .elements = 1000};

/// Large messages may each have to come from disk, so a page has fewer of them.
size_t affordable_count(const Json& info) {
  const auto depth = std::max<size_t>(info["depth"].get<size_t>(), 1);
  const size_t usual_size = std::max<size_t>(info["bytes"].get<size_t>() / depth, 1);
  return std::clamp<size_t>(2 * mib / usual_size, 1, messages_per_page);
}

/// Where a page of messages starts, and how it goes on.
struct Span {
  View key;
  size_t count;
  bool is_from_end;
  JsonReply::Bounds bounds;
};

Json list_elements(const Visit& visit, const Span& span, int64_t skipped, int64_t depth) {
  const int64_t taken = std::min(static_cast<int64_t>(span.count), depth - std::min(depth, skipped));
  Json rows = Json::array();
  if (taken == 0) return rows;
  int64_t index = span.is_from_end ? depth - skipped - taken : skipped;
  for (Json& element :
       ask(visit, {"LRANGE", span.key, std::to_string(index), std::to_string(index + taken - 1)}, span.bounds)) {
    rows.push_back({{"index", index++}, {"value", std::move(element)}});
  }
  if (span.is_from_end) std::reverse(rows.begin(), rows.end());
  return rows;
}

Json list_members(const Visit& visit, const Span& span, size_t skipped, size_t depth) {
  const Bytes first = std::to_string(skipped);
  const Bytes last = std::to_string(skipped + span.count - 1);
  const Json pairs = span.is_from_end ? ask(visit, {"ZRANGE", span.key, first, last, "REV", "WITHSCORES"}, span.bounds)
                                      : ask(visit, {"ZRANGE", span.key, first, last, "WITHSCORES"}, span.bounds);
  Json rows = Json::array();
  for (const Json& pair : pairs) {
    const size_t place = skipped + rows.size();
    rows.push_back(describe_member(visit, span.key, pair[0], pair[1], span.bounds));
    rows.back()["index"] = span.is_from_end ? depth - 1 - place : place;
  }
  return rows;
}

Json list_entries(const Visit& visit, const Span& span, std::optional<View> from) {
  const Bytes count = std::to_string(span.count);
  Json entries = span.is_from_end
                     ? ask(visit, {"XREVRANGE", span.key, from.value_or("+"), "-", "COUNT", count}, span.bounds)
                     : ask(visit, {"XRANGE", span.key, from.value_or("-"), "+", "COUNT", count}, span.bounds);
  Json rows = Json::array();
  for (Json& entry : entries) rows.push_back({{"id", std::move(entry[0])}, {"fields", std::move(entry[1])}});
  return rows;
}

Json ask_if_allowed(const Visit& visit, View command, std::initializer_list<View> words) {
  return may_run(visit.engine(), visit.user(), command) ? ask(visit, words) : Json();
}

}  // namespace

Json describe_member(const Visit& visit, View key, const Json& member, const Json& score, JsonReply::Bounds bounds) {
  const auto id = whole_bytes(member);
  return {
      {"member", member}, {"score", score}, {"info", id ? ask(visit, {"QINFO", key, "MEMBER", *id}, bounds) : Json()}};
}

Json describe_group(const GroupVitals& group, Millis now) {
  return {{"group", bytes_json(group.name)},
          {"lag", group.lag},
          {"pending", group.pending},
          {"consumers", group.consumers},
          {"age", or_null(age_at(group.oldest_at, now))},
          {"dead", group.dead},
          {"dead_key", group.dead_key ? bytes_json(*group.dead_key) : Json()},
          {"is_paused", group.is_paused}};
}

Json show_queue(const Exchange& exchange) {
  const KeyName key{exchange.db(), exchange.request.parameter("key")};
  std::optional<Viewer> viewer;
  Reading reading;
  Json queue = exchange.read([&](const Visit& visit) {
    Json info = ask(visit, {"QINFO", key.name});
    viewer = viewer_of(visit);
    reading = exchange.queues.index().read(key);
    return Json{{"now", visit.engine().now()}, {"info", std::move(info)}};
  });
  const auto now = queue["now"].get<Millis>();
  queue.update({{"arrivals", reading.arrivals},
                {"type", reading.type ? reading.type->name : "none"},
                {"is_known", reading.is_shown()},
                {"groups", Json::array()}});
  for (const GroupVitals& group : reading.vitals.groups) queue["groups"].push_back(describe_group(group, now));
  exchange.queues.read([&](const QueueBoard& board) {
    const QueueRow* row = board.find(*viewer, key.db, key.name);
    queue["least_age"] = row ? or_null(row->oldest_age(board.time())) : Json();
  });
  return queue;
}

Json list_messages(const Exchange& exchange) {
  const Request& request = exchange.request;
  const View key = request.parameter("key");
  const bool is_whole = request.number("whole", 0, 1) == 1;
  return exchange.read([&](const Visit& visit) {
    const Json info = ask(visit, {"QINFO", key});
    const auto depth = info["depth"].get<size_t>();
    const Span span{key, is_whole ? 1 : affordable_count(info), request.number("reverse", 0, 1) == 1,
                    is_whole ? reading_bounds : preview_bounds};
    Json page{{"now", visit.engine().now()},
              {"type", info["type"]},
              {"total", info.value("length", depth)},
              {"count", span.count},
              {"rows", Json::array()}};
    if (info["type"] == "stream") {
      page["rows"] = list_entries(visit, span, request.option("from"));
      return page;
    }
    const size_t skipped = request.number("from", 0, INT64_MAX - messages_per_page);
    if (info["type"] == "zset") page["rows"] = list_members(visit, span, skipped, depth);
    if (info["type"] == "list") {
      page["rows"] = list_elements(visit, span, static_cast<int64_t>(skipped), static_cast<int64_t>(depth));
    }
    return page;
  });
}

Json show_group(const Exchange& exchange) {
  const KeyName key{exchange.db(), exchange.request.parameter("key")};
  const View name = exchange.request.parameter("group");
  const View from = exchange.request.option("from").value_or("-");
  return exchange.read([&](const Visit& visit) {
    Json info = ask(visit, {"QINFO", key.name, "GROUP", name});
    const Reading reading = exchange.queues.index().read(key);
    const auto vitals = std::ranges::find(reading.vitals.groups, name, &GroupVitals::name);
    if (vitals == reading.vitals.groups.end()) {
      throw HttpError{status::conflict, "This group is past the limits of what the dashboard lists."};
    }
    Json group = describe_group(*vitals, visit.engine().now());
    const Bytes count = std::to_string(messages_per_page);
    const auto before = exchange.pauses.before(key, name);
    group.update({{"now", visit.engine().now()},
                  {"info", std::move(info)},
                  {"count", messages_per_page},
                  {"is_pause_known", before.has_value()},
                  {"max_pending_before", before ? or_null(before->max_pending) : Json()},
                  {"entries", ask_if_allowed(visit, "xpending", {"XPENDING", key.name, name, from, "+", count})}});
    if (vitals->consumers <= max_listed_consumers) {
      group["members"] = ask_if_allowed(visit, "xinfo|consumers", {"XINFO", "CONSUMERS", key.name, name});
    }
    return group;
  });
}

}  // namespace millrace::web
