// The pages that cover all queues. They are made from the board, away from the engine's thread.

#include "server/web/api/routes.h"
#include "server/web/figures.h"
#include "server/web/ranking.h"
#include "server/web/totals.h"

namespace millrace::web {
namespace {

using Rows = std::vector<const QueueRow*>;

Json describe_row(const QueueRow& row, const QueueBoard& board) {
  const bool has_max = row.limit && row.limit->max_depth != SIZE_MAX;
  return {{"db", row.db},
          {"key", bytes_json(row.name)},
          {"type", row.type_name()},
          {"depth", row.depth()},
          {"bytes", row.vitals.backlog.bytes},
          {"max_depth", has_max ? Json(row.limit->max_depth) : Json()},
          {"in", board.has_rates() ? Json(row.rate_in) : Json()},
          {"out", board.has_rates() ? Json(row.rate_out) : Json()},
          {"age", or_null(row.oldest_age(board.time()))},
          {"age_is_exact", row.vitals.oldest_at.has_value()},
          {"groups", row.vitals.groups.size()},
          {"scheduled", row.vitals.scheduled},
          {"held", row.vitals.held},
          {"next_due", or_null(row.vitals.next_due)}};
}

Json describe_rows(const Rows& rows, const QueueBoard& board) {
  Json list = Json::array();
  for (const QueueRow* row : rows) list.push_back(describe_row(*row, board));
  return list;
}

Json describe_figures(const Figures& figures) {
  Json json;
  for (const Figure& figure : figures.numbers) json[Bytes{figure.name}] = figure.value;
  const Histogram& commits = figures.commit_times;
  json["commits"] = {{"count", commits.count()}, {"seconds", in_seconds(commits.sum())}};
  for (const Duration end : bucket_ends()) {
    json["commits"]["buckets"].push_back({in_seconds(end), commits.count_up_to(end)});
  }
  return json;
}

Json describe_totals(const Totals& all, const QueueBoard& board) {
  return {{"time", board.time()},
          {"queues", all.queues},
          {"depth", all.depth},
          {"in", board.has_rates() ? Json(all.rate_in) : Json()},
          {"out", board.has_rates() ? Json(all.rate_out) : Json()},
          {"groups", all.groups},
          {"scheduled", all.scheduled},
          {"held", all.held},
          {"lateness", all.lateness}};
}

/// A column that rows can be sorted by, the greatest first.
template <class Row>
struct Order {
  View name;
  double (*weigh)(const Row&, Millis now);
};

template <class Row, size_t Count>
auto chosen_order(const Request& request, const std::array<Order<Row>, Count>& orders) {
  const auto* order = std::ranges::find(orders, request.option("sort").value_or(orders[0].name), &Order<Row>::name);
  if (order == orders.end()) throw HttpError{status::bad_request, "There is no such column to sort by."};
  return order->weigh;
}

double weight(auto number) { return static_cast<double>(number); }

constexpr std::array<Order<QueueRow>, 6> queue_orders{{
    {"depth", [](const QueueRow& row, Millis /*now*/) { return weight(row.depth()); }},
    {"name", [](const QueueRow& /*row*/, Millis /*now*/) { return 0.0; }},
    {"bytes", [](const QueueRow& row, Millis /*now*/) { return weight(row.vitals.backlog.bytes); }},
    {"in", [](const QueueRow& row, Millis /*now*/) { return row.rate_in; }},
    {"out", [](const QueueRow& row, Millis /*now*/) { return row.rate_out; }},
    {"age", [](const QueueRow& row, Millis now) { return weight(row.oldest_age(now).value_or(-1)); }},
}};

constexpr std::array<Order<GroupRow>, 6> group_orders{{
    {"lag", [](const GroupRow& row, Millis /*now*/) { return weight(row.group->lag); }},
    {"name", [](const GroupRow& /*row*/, Millis /*now*/) { return 0.0; }},
    {"pending", [](const GroupRow& row, Millis /*now*/) { return weight(row.group->pending); }},
    {"consumers", [](const GroupRow& row, Millis /*now*/) { return weight(row.group->consumers); }},
    {"dead", [](const GroupRow& row, Millis /*now*/) { return weight(row.group->dead); }},
    {"age", [](const GroupRow& row, Millis now) { return weight(row.oldest_age(now).value_or(-1)); }},
}};

/// The part of a list that a request asks for.
struct Window {
  explicit Window(const Request& request)
      : search{request.option("search").value_or("")},
        offset{request.number("offset", 0)},
        is_reversed{request.number("reverse", 0, 1) == 1} {}

  View search;
  size_t offset;
  bool is_reversed;
};

// Held messages are overdue. A set that has only paused ones goes last.
double urgency_of(const QueueRow& row) {
  return row.vitals.held > 0 ? 0 : -weight(row.vitals.next_due.value_or(never));
}

struct Upcoming {
  int db;
  View key;
  size_t index;
  Json member;
  Json score;
};

Json list_upcoming(const Visit& visit, const std::vector<std::pair<int, Bytes>>& sets) {
  constexpr size_t count = 15;
  const auto select = [&](int db) {
    if (db != visit.session().db) ask(visit, {"SELECT", std::to_string(db)});
  };
  std::multimap<double, Upcoming> first;
  for (const auto& [db, key] : sets) {
    const Keyspace& keyspace = visit.engine().keyspace();
    const KeyName name{db, key};
    const Value* value = keyspace.find(name);
    if (value == nullptr || value->type().name != "zset" || !keyspace.is_served(db, name.hash)) continue;
    select(db);
    size_t index = 0;
    for (Json& pair : ask(visit, {"ZRANGE", key, "0", std::to_string(count - 1), "WITHSCORES"})) {
      const double score = *parse_double(pair[1].get<Bytes>());
      first.emplace(score, Upcoming{db, key, index++, std::move(pair[0]), std::move(pair[1])});
    }
  }
  Json list = Json::array();
  for (const auto& [score, next] : first) {
    if (list.size() == count) break;
    select(next.db);
    Json member = describe_member(visit, next.key, next.member, next.score, {.elements = 16});
    member.update({{"db", next.db}, {"key", bytes_json(next.key)}, {"index", next.index}});
    if (!member["info"]["command"].is_null()) list.push_back(std::move(member));
  }
  return list;
}

}  // namespace

Json show_overview(const Exchange& exchange) {
  constexpr size_t shown = 6;
  std::optional<Viewer> viewer;
  std::optional<Figures> figures;
  Json overview = exchange.read([&](const Visit& visit) {
    viewer = viewer_of(visit);
    if (may_run(visit.engine(), visit.user(), "info")) figures = Figures::read(visit.broker());
    return Json{{"now", visit.engine().now()}};
  });
  if (figures) overview["figures"] = describe_figures(*figures);
  if (!viewer->sees_any()) return overview;

  overview["is_loading"] = !exchange.queues.read_if_loaded([&](const QueueBoard& board) {
    const double unseen_rate = viewer->sees_all() ? board.unseen_rate() : 0;
    Totals all{.rate_in = unseen_rate, .rate_out = unseen_rate};
    Ranking<const QueueRow*> deepest{0, shown};
    Ranking<const QueueRow*> busiest{0, shown};
    board.for_each(*viewer, [&](const QueueRow& row) {
      all.add(row, board.time());
      if (row.depth() > 0) deepest.add(&row, weight(row.depth()), {row.name, row.db});
      if (row.rate_in + row.rate_out > 0) busiest.add(&row, row.rate_in + row.rate_out, {row.name, row.db});
    });
    overview["totals"] = describe_totals(all, board);
    overview["deepest"] = describe_rows(deepest.page(), board);
    overview["busiest"] = describe_rows(busiest.page(), board);
  });
  return overview;
}

Json list_queues(const Exchange& exchange) {
  const Window window{exchange.request};
  const auto weigh = chosen_order(exchange.request, queue_orders);
  const auto type = exchange.request.option("type");
  const Viewer viewer = exchange.viewer();
  Json page;
  exchange.queues.read([&](const QueueBoard& board) {
    Ranking<const QueueRow*> ranking{window.offset, page_size, window.is_reversed};
    board.for_each(viewer, [&](const QueueRow& row) {
      const bool is_of_type = !type || *type == row.type_name() || (type == "limited" && row.limit);
      if (is_of_type && matches(row.name, window.search)) {
        ranking.add(&row, weigh(row, board.time()), {row.name, row.db});
      }
    });
    page = {{"time", board.time()},
            {"total", ranking.size()},
            {"unlisted", viewer.sees_all() ? board.unlisted() : 0},
            {"rows", describe_rows(ranking.page(), board)}};
  });
  return page;
}

Json list_groups(const Exchange& exchange) {
  const Window window{exchange.request};
  const auto weigh = chosen_order(exchange.request, group_orders);
  const Viewer viewer = exchange.viewer();
  Json page;
  exchange.queues.read([&](const QueueBoard& board) {
    Ranking<GroupRow> ranking{window.offset, page_size, window.is_reversed};
    board.for_each(viewer, [&](const QueueRow& stream) {
      for (const GroupVitals& group : stream.vitals.groups) {
        if (!matches(stream.name, window.search) && !matches(group.name, window.search)) continue;
        const GroupRow row{&stream, &group};
        ranking.add(row, weigh(row, board.time()), {stream.name, stream.db, group.name});
      }
    });
    page = {{"time", board.time()}, {"total", ranking.size()}, {"rows", Json::array()}};
    for (const auto& [stream, group] : ranking.page()) {
      Json row = describe_group(*group, board.time());
      row.update({{"db", stream->db}, {"key", bytes_json(stream->name)}});
      page["rows"].push_back(std::move(row));
    }
  });
  return page;
}

Json show_schedule(const Exchange& exchange) {
  constexpr size_t merged_sets = 15;
  const Window window{exchange.request};
  const Viewer viewer = exchange.viewer();
  Json page;
  std::vector<std::pair<int, Bytes>> first_sets;
  exchange.queues.read([&](const QueueBoard& board) {
    Totals all;
    Ranking<const QueueRow*> ranking{window.offset, page_size};
    Ranking<const QueueRow*> most_urgent{0, merged_sets};
    board.for_each(viewer, [&](const QueueRow& row) {
      if (row.vitals.scheduled == 0 || !matches(row.name, window.search)) return;
      all.add(row, board.time());
      for (auto* each : {&ranking, &most_urgent}) each->add(&row, urgency_of(row), {row.name, row.db});
    });
    for (const QueueRow* row : most_urgent.page()) first_sets.emplace_back(row->db, row->name);
    page = {{"totals", describe_totals(all, board)},
            {"total", ranking.size()},
            {"rows", describe_rows(ranking.page(), board)}};
  });
  page.update(exchange.read([&](const Visit& visit) {
    const bool may_list = may_run(visit.engine(), visit.user(), "zrange");
    return Json{{"now", visit.engine().now()}, {"upcoming", may_list ? list_upcoming(visit, first_sets) : Json()}};
  }));
  return page;
}

}  // namespace millrace::web
