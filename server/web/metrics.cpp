#include "server/web/metrics.h"

#include "server/web/figures.h"
#include "server/web/node_metrics.h"
#include "server/web/ranking.h"
#include "server/web/series.h"
#include "server/web/totals.h"

namespace millrace::web {
namespace {

/// What is read on the engine's thread.
struct BrokerSample {
  Figures figures;
  Histogram command_times;
  cluster::Status node;
  std::vector<std::pair<Bytes, uint64_t>> calls;
  std::optional<ShardFigures> shard;

  static BrokerSample read(server::Broker& broker) {
    BrokerSample sample{Figures::read(broker), broker.engine().command_times(), broker.node().status()};
    for (const Command& command : broker.registry().commands()) {
      if (command.stats.calls > 0) sample.calls.emplace_back(command.id, command.stats.calls);
    }
    if (const auto* records = broker.node().cluster()) sample.shard = ShardFigures::read(*records, sample.node);
    return sample;
  }

  void write(Exposition& out) const {
    for (const auto& [name, help, value] : figures.numbers) out.single(name, help, value);
    out.family("command_calls_total", "Calls of each command.");
    for (const auto& [id, count] : calls) out.sample(Exposition::labels({{"command", id}}), static_cast<double>(count));
    out.histogram("command_duration_seconds", "How long commands ran. Quick ones are sampled.", command_times);
    out.histogram("commit_duration_seconds", "How long batches took to be synced to disk.", figures.commit_times);
    write_node(out, node);
    if (shard) shard->write(out);
  }
};

double seconds_of(std::optional<Millis> time) { return static_cast<double>(time.value_or(0)) / 1000; }

void write_queues(Exposition& out, const std::vector<const QueueRow*>& rows, Millis now) {
  using Row = const QueueRow*;
  Series<Row> series{out};
  for (Row row : rows) series.include(row, Exposition::labels({{"db", std::to_string(row->db)}, {"queue", row->name}}));
  series.write("queue_depth", "Messages that wait in a queue; for a stream, for its slowest group.",
               [](Row row) { return row->depth(); });
  series.write("queue_bytes", "The size of those messages.", [](Row row) { return row->vitals.backlog.bytes; });
  series.write("queue_oldest_age_seconds", "The age of the oldest of them; a lower bound for lists and sorted sets.",
               [&](Row row) { return seconds_of(row->oldest_age(now)); });
  series.write("queue_in_total", "Messages that have arrived.", [](Row row) { return row->arrivals; });
  series.write("queue_out_total", "Messages that have left.", [](Row row) { return row->departures; });
  series.write("queue_max_depth", "A queue's MAXLEN.", [](Row row) {
    const size_t most = row->limit ? row->limit->max_depth : SIZE_MAX;
    return only_if(most != SIZE_MAX, most);
  });
  series.write("queue_scheduled", "Scheduled messages in a sorted set.",
               [](Row row) { return only_if(row->vitals.scheduled > 0, row->vitals.scheduled); });
  series.write("queue_held", "Those that are held, since their target refuses them.",
               [](Row row) { return only_if(row->vitals.scheduled > 0, row->vitals.held); });
  series.write("queue_lateness_seconds", "How overdue the first of the others is.",
               [&](Row row) { return only_if(row->vitals.scheduled > 0, seconds_of(row->lateness(now))); });
}

void write_groups(Exposition& out, const std::vector<GroupRow>& rows, const QueueBoard& board, const Viewer& viewer) {
  Series<GroupRow> series{out};
  for (const GroupRow& row : rows) {
    series.include(
        row, Exposition::labels(
                 {{"db", std::to_string(row.stream->db)}, {"queue", row.stream->name}, {"group", row.group->name}}));
  }
  series.write("group_lag", "Entries that a group has yet to be given.", [](GroupRow row) { return row.group->lag; });
  series.write("group_pending", "Entries that it was given and has not acknowledged.",
               [](GroupRow row) { return row.group->pending; });
  series.write("group_consumers", "Its consumers.", [](GroupRow row) { return row.group->consumers; });
  series.write("group_oldest_age_seconds", "The age of the oldest entry that it has not acknowledged.",
               [&](GroupRow row) { return seconds_of(row.oldest_age(board.time())); });
  series.write("group_paused", "1 while its MAXPENDING is 0.", [](GroupRow row) { return row.group->is_paused; });
  series.write("group_dead_letters_total", "Entries that have died under its policy.",
               [](GroupRow row) { return row.group->dead; });
  series.write("group_dead_letters_waiting", "The depth of its dead-letter stream.",
               [&](GroupRow row) { return board.dead_letters(viewer, row.stream->db, *row.group); });
}

void write_totals(Exposition& out, const Totals& all, size_t omitted_queues, size_t omitted_groups) {
  const auto add = [&](View name, View help, auto value) { out.single(name, help, static_cast<double>(value)); };
  add("queues", "Lists, streams, sorted sets and names with limits.", all.queues);
  add("queues_omitted", "Those that have no series of their own; see metrics-max-queues.", omitted_queues);
  add("queues_depth", "The sum of the depths of all queues.", all.depth);
  add("queues_oldest_age_seconds", "The greatest oldest age of all queues.", seconds_of(all.oldest_age));
  add("groups", "Consumer groups.", all.groups);
  add("groups_omitted", "Those that have no series of their own.", omitted_groups);
  add("groups_lag", "The sum of the lags of all groups.", all.lag);
  add("groups_pending", "The pending entries of all groups.", all.pending);
  add("groups_dead_letters", "Entries that have died in the groups that there are.", all.dead);
  add("scheduled_messages", "Scheduled messages in all sorted sets.", all.scheduled);
  add("held_messages", "Those that are held.", all.held);
  add("schedule_lateness_seconds", "How overdue the first of the others is.", seconds_of(all.lateness));
}

// Among equal depths, those that have carried most come first, so that a busy queue stays when it is drained.
double weight_of(size_t depth, uint64_t arrivals) {
  return static_cast<double>(depth) + static_cast<double>(std::bit_width(arrivals)) / 65;
}

void write_board(Exposition& out, const QueueBoard& board, const Viewer& viewer, size_t bound) {
  Totals all;
  Ranking<const QueueRow*> queues{0, bound};
  Ranking<GroupRow> groups{0, bound};
  board.for_each(viewer, [&](const QueueRow& row) {
    all.add(row, board.time());
    queues.add(&row, weight_of(row.depth(), row.arrivals), {row.name, row.db});
    for (const GroupVitals& group : row.vitals.groups) {
      const size_t trouble = group.lag + group.pending + board.dead_letters(viewer, row.db, group).value_or(0);
      groups.add({&row, &group}, weight_of(trouble, row.arrivals), {row.name, row.db, group.name});
    }
  });
  write_totals(out, all, all.queues - std::min(all.queues, bound), all.groups - std::min(all.groups, bound));
  write_queues(out, queues.page(), board.time());
  write_groups(out, groups.page(), board, viewer);
}

}  // namespace

Response metrics(const Caller& caller, Bridge& bridge, QueueWatch& queues) {
  std::optional<Viewer> viewer;
  std::optional<BrokerSample> sample;
  size_t bound = 0;
  bridge.visit(caller, Bridge::Purpose::read, [&](const Visit& visit) {
    viewer = viewer_of(visit);
    if (!viewer->sees_any()) visit.require({"INFO"});
    if (may_run(visit.engine(), visit.user(), "info")) sample = BrokerSample::read(visit.broker());
    bound = visit.broker().settings().metrics_max_queues;
  });

  Exposition out;
  out.family("build_info", "Always 1.");
  out.sample(Exposition::labels({{"version", MILLRACE_VERSION}}), 1);
  if (sample) sample->write(out);
  if (viewer->sees_any()) {
    queues.read_if_loaded([&](const QueueBoard& board) {
      write_board(out, board, *viewer, bound);
      if (!sample) return;
      out.single("queues_unlisted", "Queues that are past the limits of the index, and in no other figure.",
                 static_cast<double>(board.unlisted()));
    });
  }
  return {.content_type = Exposition::content_type, .body = out.take()};
}

}  // namespace millrace::web
