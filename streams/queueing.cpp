#include "broker/keyspace/queueing.h"

#include "broker/engine/engine.h"
#include "streams/commands.h"
#include "streams/dead_letters.h"
#include "streams/retention.h"

namespace millrace::streams {
namespace {

// What lies at or beyond the ends of a stream is known without a page.
bool is_inside(const Stream& stream, Id id) {
  return !stream.empty() && id > stream.first_id() && id <= stream.history.last_id;
}

Backlog backlog_from(const Stream& stream, IdRange range) {
  const Tree& records = stream.records();
  if (!is_inside(stream, range.first)) {
    if (!range.contains(stream.first_id())) return {};
    return {records.size(), records.bytes() - records.size() * Id::packed_size};
  }
  const auto at = seek(records, range.first);
  if (!is_within(at, range)) return {};
  const size_t count = records.size() - at.position();
  return {count, records.bytes() - at.offset() - count * Id::packed_size};
}

Backlog unacknowledged(const Stream& stream, const Group& group) {
  const Backlog unread = backlog_from(stream, IdRange::after(group.progress.last_delivered));
  return {unread.depth + group.pending().size() + group.parking().size(),
          unread.bytes + group.pending().bytes() + group.parking().bytes()};
}

Backlog stream_backlog(const Value& value) {
  const auto& stream = content_of<Stream>(value);
  if (stream.groups.size() == 0) return backlog_from(stream, {});
  Backlog most;
  stream.groups.for_each_unordered([&](const Group& group) {
    const Backlog own = unacknowledged(stream, group);
    most = {std::max(most.depth, own.depth), std::max(most.bytes, own.bytes)};
  });
  return most;
}

// An id that a client chose need not be a time.
std::optional<Millis> arrival_from(const Stream& stream, Id id) {
  const auto time_of = [](Id entry) { return static_cast<Millis>(std::min<uint64_t>(entry.millis, never)); };
  if (!is_inside(stream, id)) {
    return !stream.empty() && id <= stream.first_id() ? std::optional{time_of(stream.first_id())} : std::nullopt;
  }
  const auto at = seek(stream.records(), id);
  return at.valid() ? std::optional{time_of(Entry{*at}.id())} : std::nullopt;
}

std::optional<Millis> oldest_arrival(const Value& value) {
  const auto& stream = content_of<Stream>(value);
  Id first = stream.groups.size() == 0 ? Id{} : Id::max();
  stream.groups.for_each_unordered([&](const Group& group) { first = std::min(first, group.first_needed()); });
  return arrival_from(stream, first);
}

void report_stream(const Value& value, Engine& /*engine*/, Report& report) {
  const auto& stream = content_of<Stream>(value);
  Report::Fact slowest;
  size_t most = 0;
  stream.groups.for_each([&](View name, const Group& group) {
    const size_t depth = unacknowledged(stream, group).depth;
    if (depth > most) slowest = Bytes{name};
    most = std::max(most, depth);
  });
  report.add("length", stream.size());
  report.add("groups", stream.groups.size());
  report.add("slowest-group", std::move(slowest));
}

bool report_group(const Value& value, View name, Engine& engine, Report& report) {
  const auto& stream = content_of<Stream>(value);
  const Group* group = stream.groups.find(name);
  if (group == nullptr) return false;
  const PendingList& pending = group->pending();
  const Supervision* supervision = group->supervision();
  const size_t unowned = pending.count_of(nobody);
  const size_t ready = pending.count_ready(engine.now());
  const size_t held = pending.count_doomed();
  const auto oldest = arrival_from(stream, group->first_needed());

  report.add("policy", supervision ? Report::Fact{supervision->policy.words()} : Report::Fact{});
  report.add("depth", unacknowledged(stream, *group).depth);
  report.add("oldest-age", oldest ? Report::Fact{std::max<Millis>(engine.now() - *oldest, 0)} : Report::Fact{});
  report.add("leased", pending.size() - unowned);
  report.add("backoff", unowned - ready - held);
  report.add("ready", ready);
  report.add("parked", group->parking().size());
  report.add("held", held);
  report.add("dead", supervision ? supervision->dead : 0);
  report.add("lost", supervision ? supervision->lost : 0);
  report.add("stalled", int64_t{group->parking().is_full() ? 1 : 0});
  report.add("hold-reason", held > 0 ? Report::Fact{hold_reason_of(stream, name)} : Report::Fact{});
  return true;
}

void add_vitals(const Stream& stream, View name, const Group& group, Effort effort, Vitals& vitals) {
  const Policy* policy = group.policy();
  GroupVitals own{.name = Bytes{name},
                  .pending = group.pending().size(),
                  .consumers = group.consumers().size(),
                  .dead = policy ? group.supervision()->dead : 0,
                  .dead_key = policy ? policy->dead : std::nullopt,
                  .is_paused = policy && policy->max_pending == 0};
  Backlog backlog;
  const size_t parked = group.parking().size();
  if (effort == Effort::pages ||
      (own.pending + parked == 0 && !is_inside(stream, IdRange::after(group.progress.last_delivered).first))) {
    backlog = unacknowledged(stream, group);
    own.oldest_at = arrival_from(stream, group.first_needed());
  } else {
    const auto length = static_cast<int64_t>(stream.size());
    backlog.depth = std::clamp<int64_t>(stream.lag(group.progress).value_or(length), 0, length) + own.pending + parked;
    vitals.is_estimate = true;
  }
  own.lag = backlog.depth - own.pending;
  vitals.backlog = {std::max(vitals.backlog.depth, backlog.depth), std::max(vitals.backlog.bytes, backlog.bytes)};
  if (own.oldest_at) vitals.oldest_at = std::min(vitals.oldest_at.value_or(never), *own.oldest_at);
  if (vitals.groups.size() < Vitals::max_groups) vitals.groups.push_back(std::move(own));
}

Vitals stream_vitals(const Value& value, Effort effort) {
  const auto& stream = content_of<Stream>(value);
  if (stream.groups.size() == 0) return {.backlog = backlog_from(stream, {}), .oldest_at = arrival_from(stream, {})};
  Vitals vitals;
  stream.groups.for_each([&](View name, const Group& group) { add_vitals(stream, name, group, effort, vitals); });
  return vitals;
}

}  // namespace

void add_queueing(Registry& registry) {
  registry.add_facet(type_of<Stream>, Queueing{.backlog = stream_backlog,
                                               .oldest_at = oldest_arrival,
                                               .report = report_stream,
                                               .part_keyword = "GROUP",
                                               .report_part = report_group,
                                               .delete_acknowledged =
                                                   [](Keyspace& keyspace, const KeyName& key) {
                                                     delete_all_consumed(keyspace, {keyspace, key.db, key.name});
                                                   },
                                               .vitals = stream_vitals});
}

}  // namespace millrace::streams
