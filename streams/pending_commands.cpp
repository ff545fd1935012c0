#include <fmt/core.h>

#include "broker/engine/engine.h"
#include "streams/commands.h"
#include "streams/custody.h"
#include "streams/refusals.h"
#include "streams/retention.h"

namespace millrace::streams {
namespace {

/// The long form of XPENDING.
struct PendingQuery {
  static constexpr Shape shape{.words = 3, .variable = true};
  Millis min_idle = 0;
  IdRange range;
  int64_t count = 0;
  std::optional<View> consumer;

  static PendingQuery parse(Arguments& arguments) {
    if (arguments.size() < 3 || arguments.size() > 6) refuse_syntax();
    PendingQuery query;
    if (arguments.accept("IDLE")) query.min_idle = arguments.take<int64_t>();
    const Words ends = arguments.take_words(2);
    query.count = arguments.take<int64_t>();
    query.range = IdRange::between(ends[0], ends[1]);
    // Redis ignores the words after a consumer.
    if (!arguments.empty()) query.consumer = arguments.take<Words>().front();
    return query;
  }
};

/// The terms on which entries change hands.
struct Terms {
  Millis min_idle = 0;
  bool just_ids = false;
  std::optional<Millis> delivered_at;
  int64_t deliveries = -1;  // Negative to count as usual.
};

int64_t take_number(Arguments& arguments, View what) {
  const auto value = parse_integer(arguments.take());
  if (!value) refuse(fmt::format("ERR Invalid {} argument for {}", what, arguments.call().command.declaration.name));
  return *value;
}

/// All of XCLAIM after its consumer.
struct ClaimRequest {
  static constexpr Shape shape{.words = 2, .variable = true};
  Terms terms;
  std::vector<Id> ids;
  bool force = false;
  Id last_delivered;

  static ClaimRequest parse(Arguments& arguments) {
    ClaimRequest request{.terms = {.min_idle = take_number(arguments, "min-idle-time")}};
    while (!arguments.empty() && parse_id(arguments.peek())) request.ids.push_back(arguments.take<Id>());
    while (!arguments.empty()) request.take_option(arguments);
    return request;
  }

  void take_option(Arguments& arguments) {
    const bool has_value = arguments.size() > 1;
    if (arguments.accept("FORCE")) {
      force = true;
    } else if (arguments.accept("JUSTID")) {
      terms.just_ids = true;
    } else if (has_value && arguments.accept("IDLE")) {
      terms.delivered_at = arguments.call().engine.now() - std::max<Millis>(take_number(arguments, "IDLE option"), 0);
    } else if (has_value && arguments.accept("TIME")) {
      terms.delivered_at = take_number(arguments, "TIME option");
    } else if (has_value && arguments.accept("RETRYCOUNT")) {
      terms.deliveries = take_number(arguments, "RETRYCOUNT option");
    } else if (has_value && arguments.accept("LASTID")) {
      last_delivered = arguments.take<Id>();
    } else {
      refuse(fmt::format("ERR Unrecognized XCLAIM option '{}'", arguments.peek()));
    }
  }
};

/// All of XAUTOCLAIM after its consumer.
struct SweepRequest {
  static constexpr Shape shape{.words = 2, .variable = true};
  static constexpr int64_t max_count = INT64_MAX / 16;
  static constexpr size_t rows_examined_per_claim = 10;

  Terms terms;
  Id start;
  size_t count = 100;

  static SweepRequest parse(Arguments& arguments) {
    SweepRequest request{{.min_idle = take_number(arguments, "min-idle-time")}, IdRange::to_first(arguments.take())};
    while (!arguments.empty()) {
      if (arguments.accept("COUNT")) {
        request.count = arguments.take_integer(1, max_count, "ERR COUNT must be > 0");
      } else if (arguments.accept("JUSTID")) {
        request.terms.just_ids = true;
      } else {
        refuse_syntax();
      }
    }
    return request;
  }
};

/// A consumer that takes entries over, for the length of one command. As a reply, it is what it took.
class Claimant {
 public:
  Claimant(Custody& custody, View consumer, const Terms& terms)
      : custody_{custody},
        consumer_{consumer},
        number_{custody.group().check_in(consumer, custody.now())},
        terms_{terms} {}

  size_t count() const { return taken_.size(); }

  void take_if_idle(Entry entry, const Pending& row, bool force = false) {
    if (row.owner != nobody && row.idle(custody_.now()) < terms_.min_idle) return;
    if (force || custody_.is_claimable(row)) take(entry, row);
  }

  void take(Entry entry, const Pending& row) {
    const bool is_counted = terms_.deliveries < 0 && !terms_.just_ids;
    if (is_counted && custody_.doom_if_used_up(row)) return;
    const OpenGroup& group = custody_.group();
    const Millis now = custody_.now();
    if (taken_.empty()) group.stream().emit(MarkActive{group.name(), consumer_, now});
    // The client's clock may differ from ours, so an impossible time is no error.
    const Millis asked = terms_.delivered_at.value_or(now);
    const uint64_t uncounted = terms_.deliveries >= 0 ? terms_.deliveries : row.deliveries;
    custody_.lease(row, number_, is_counted ? row.next_count() : uncounted, asked < 0 || asked > now ? now : asked);
    if (asked < now) group.wake_readers();  // It may be idle enough for a blocked CLAIM.
    taken_.push_back(entry);
  }

  void send(Reply& reply) const {
    reply.array(taken_.size());
    for (const Entry entry : taken_) terms_.just_ids ? entry.id().send(reply) : entry.send(reply);
  }

 private:
  Custody& custody_;
  View consumer_;
  ConsumerNumber number_;
  Terms terms_;
  std::vector<Entry> taken_;
};

// The ids are parsed only once the group is known to exist, as Redis does it.
size_t xack(Engine& engine, const Write<Stream>& stream, View group_name, Words words) {
  const OpenGroup group{engine, stream, group_name};
  if (!group.exists()) return 0;
  size_t count = 0;
  for (const Id id : to_ids(words)) count += group.acknowledge(id) ? 1 : 0;
  return count;
}

void send_summary(Reply& reply, const Group& group) {
  const PendingList& pending = group.pending();
  reply.array(4);
  reply.send(pending.size());
  if (pending.empty()) {
    reply.null();
    reply.null();
    reply.null_array();
    return;
  }
  reply.send(pending.first_id());
  reply.send(pending.last_id());
  std::vector<std::pair<View, size_t>> owners;
  pending.for_each_owner([&](ConsumerNumber owner, size_t count) { owners.emplace_back(group.name_of(owner), count); });
  std::ranges::sort(owners);
  reply.array(owners.size());
  for (const auto& [name, count] : owners) reply.tuple(name, std::to_string(count));
}

void send_rows(Reply& reply, const Group& group, const PendingQuery& query, Millis now) {
  const Consumer* consumer = query.consumer ? group.consumers().find(*query.consumer) : nullptr;
  std::vector<Pending> rows;
  if (query.count > 0 && (consumer || !query.consumer)) {
    group.pending().walk(query.range, consumer ? std::optional{consumer->number} : std::nullopt,
                         [&](const Pending& row) {
                           if (row.owner == nobody || row.idle(now) >= query.min_idle) rows.push_back(row);
                           return std::ssize(rows) < query.count;
                         });
  }
  reply.array(rows.size());
  for (const Pending& row : rows) {
    reply.tuple(row.id, group.name_of(row.owner), row.owner == nobody ? -1 : row.idle(now), row.deliveries);
  }
}

void xpending(Call& call, const Read<Stream>& stream, View group_name, const std::optional<PendingQuery>& query) {
  const Group* group = stream->groups.find(group_name);
  if (group == nullptr) refuse_missing_key_or_group(stream.name(), group_name);
  query ? send_rows(call.reply, *group, *query, call.engine.now()) : send_summary(call.reply, *group);
}

void xclaim(Call& call, const Write<Stream>& stream, View group_name, View consumer, const ClaimRequest& request) {
  const OpenGroup group = OpenGroup::require(call.engine, stream, group_name);
  const bool skips_ahead = request.last_delivered > group->progress.last_delivered;
  if (skips_ahead) stream.emit(Advance{group_name, {request.last_delivered, group->progress.entries_read}});
  Custody custody{group};
  Claimant claimant{custody, consumer, request.terms};
  for (const Id id : request.ids) {
    const auto entry = stream->find(id);
    if (const auto row = group->pending().find(id)) {
      entry ? claimant.take_if_idle(*entry, *row, request.force) : group.write_off(id);
    } else if (entry && request.force) {
      Pending forced = custody.unseen(*entry);
      forced.deliveries = 1;
      if (!custody.is_out_of_turn(forced)) claimant.take(*entry, forced);
    }
  }
  claimant.send(call.reply);
  custody.finish();
  if (skips_ahead) delete_all_consumed(call.keyspace, stream);
}

void xautoclaim(Call& call, const Write<Stream>& stream, View group_name, View consumer, const SweepRequest& request) {
  const OpenGroup group = OpenGroup::require(call.engine, stream, group_name);
  Custody custody{group};
  Claimant claimant{custody, consumer, request.terms};
  std::vector<Id> gone;
  auto row = group->pending().first_in({.first = request.start});
  for (size_t left = request.count * SweepRequest::rows_examined_per_claim;
       row && left > 0 && claimant.count() + gone.size() < request.count; --left) {
    if (const auto entry = stream->find(row->id)) {
      claimant.take_if_idle(*entry, *row);
    } else {
      group.write_off(row->id);
      gone.push_back(row->id);
    }
    row = group->pending().first_in(IdRange::after(row->id));
  }
  call.reply.tuple(row ? row->id : Id{}, claimant, gone);
  custody.finish();
}

}  // namespace

void declare_pending_commands(const Registry::Group& group) {
  using enum Flags;
  group.add<xack>({"XACK", "key group id [id ...]", "Takes entries off a group's pending list.", fast | takes | blind});
  group.add<xpending>({"XPENDING", "key group [[IDLE min-idle-time] start end count [consumer]]",
                       "Sums up or lists a group's pending entries."});
  group.add<xclaim>({"XCLAIM",
                     "key group consumer min-idle-time id [id ...] [IDLE milliseconds] [TIME unix-milliseconds] "
                     "[RETRYCOUNT count] [FORCE] [JUSTID] [LASTID id]",
                     "Hands the pending entries named to a consumer, if they have been idle long enough.",
                     fast | takes});
  group.add<xautoclaim>({"XAUTOCLAIM", "key group consumer min-idle-time start [COUNT count] [JUSTID]",
                         "Finds pending entries that have been idle long enough, and hands them to a consumer.",
                         fast | takes});
}

}  // namespace millrace::streams
