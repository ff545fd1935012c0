#include "broker/engine/engine.h"
#include "streams/commands.h"
#include "streams/refusals.h"
#include "streams/stream.h"

namespace millrace::streams {
namespace {

/// The options of XINFO STREAM.
struct Detail {
  static constexpr Shape shape = options_shape;
  bool full = false;
  size_t count = 10;  // For each list of entries.

  static Detail parse(Arguments& arguments) {
    Detail detail{.full = arguments.accept("FULL")};
    if (detail.full && arguments.size() == 2 && arguments.accept("COUNT")) {
      const auto wanted = arguments.take<int64_t>();
      if (wanted >= 0) detail.count = wanted == 0 ? SIZE_MAX : wanted;
    }
    if (!arguments.empty()) refuse_subcommand_syntax(arguments.call());
    return detail;
  }
};

/// A part of a reply that `write` sends when its turn comes.
template <class Function>
struct Nested {
  Function write;
  void send(Reply& /*reply*/) const { write(); }
};
template <class Function>
Nested(Function) -> Nested<Function>;

template <class T>
auto each_member(Reply& reply, const Roster<T>& roster, auto describe) {
  return Nested{[&reply, &roster, describe] {
    reply.array(roster.size());
    roster.for_each(describe);
  }};
}

auto each_row(Reply& reply, std::vector<Pending> rows, auto describe) {
  return Nested{[&reply, rows = std::move(rows), describe] {
    reply.array(rows.size());
    std::ranges::for_each(rows, describe);
  }};
}

std::optional<int64_t> entries_read(const Group& group) {
  const int64_t read = group.progress.entries_read;
  return read == Progress::unknown ? std::nullopt : std::optional{read};
}

std::optional<int64_t> lag_of(const Stream& stream, const Group& group) {
  const auto unread = stream.lag(group.progress);
  return unread ? std::optional{*unread + std::ssize(group.parking())} : std::nullopt;
}

const Stream& require_stream(const Read<Stream>& stream) {
  if (!stream.exists()) refuse("ERR no such key");
  return stream.get();
}

// There is no radix tree here. Its size is given as if each chunk of entries were a key, which is what it counts.
void send_stream(Reply& reply, const Stream& stream, const auto&... more) {
  const size_t chunks = round_up(stream.size(), stream.chunk_size()) / stream.chunk_size();
  const History& history = stream.history;
  const Idempotency& tokens = stream.idempotency;
  reply.fields("length", stream.size(), "radix-tree-keys", chunks, "radix-tree-nodes", chunks + 1,    //
               "last-generated-id", history.last_id, "max-deleted-entry-id", history.max_deleted,     //
               "entries-added", history.entries_added, "recorded-first-entry-id", stream.first_id(),  //
               "idmp-duration", tokens.window().seconds, "idmp-maxsize", tokens.window().size,        //
               "pids-tracked", tokens.producers(), "iids-tracked", tokens.tokens(),                   //
               "iids-added", tokens.counts().added, "iids-duplicates", tokens.counts().duplicates, more...);
}

void send_full_consumer(Reply& reply, const Group& group, View name, const Consumer& consumer, size_t count) {
  const auto send_row = [&](const Pending& row) { reply.tuple(row.id, row.delivered_at, row.deliveries); };
  reply.fields("name", name, "seen-time", consumer.seen_at, "active-time", consumer.active_at,  //
               "pel-count", group.pending().count_of(consumer.number),                          //
               "pending", each_row(reply, group.pending().list({}, consumer.number, count), send_row));
}

void send_full_group(Reply& reply, const Stream& stream, View name, const Group& group, size_t count) {
  const auto send_row = [&](const Pending& row) {
    reply.tuple(row.id, group.name_of(row.owner), row.delivered_at, row.deliveries);
  };
  const auto send_consumer = [&](View consumer_name, const Consumer& consumer) {
    send_full_consumer(reply, group, consumer_name, consumer, count);
  };
  reply.fields("name", name, "last-delivered-id", group.progress.last_delivered,                       //
               "entries-read", entries_read(group), "lag", lag_of(stream, group),                      //
               "pel-count", group.pending().size(), "nacked-count", group.pending().count_of(nobody),  //
               "pending", each_row(reply, group.pending().list({}, std::nullopt, count), send_row),    //
               "consumers", each_member(reply, group.consumers(), send_consumer));
}

void info_stream(Reply& reply, const Read<Stream>& key, Detail detail) {
  const Stream& stream = require_stream(key);
  if (!detail.full) {
    send_stream(reply, stream, "groups", stream.groups.size(), "first-entry", stream.first(), "last-entry",
                stream.last());
    return;
  }
  const auto send_group = [&](View name, const Group& group) {
    send_full_group(reply, stream, name, group, detail.count);
  };
  send_stream(reply, stream, "entries", stream.slice({}, detail.count),  //
              "groups", each_member(reply, stream.groups, send_group));
}

void info_groups(Reply& reply, const Read<Stream>& key) {
  const Stream& stream = require_stream(key);
  reply.send(each_member(reply, stream.groups, [&](View name, const Group& group) {
    reply.fields("name", name, "consumers", group.consumers().size(), "pending", group.pending().size(),  //
                 "last-delivered-id", group.progress.last_delivered,                                      //
                 "entries-read", entries_read(group), "lag", lag_of(stream, group));
  }));
}

void info_consumers(Reply& reply, Engine& engine, const Read<Stream>& key, View group_name) {
  const Group* group = require_stream(key).groups.find(group_name);
  if (group == nullptr) refuse_missing_group(key.name(), group_name);
  const auto since = [&](Millis time) {
    return time == Consumer::not_yet ? time : std::max<Millis>(engine.now() - time, 0);
  };
  reply.send(each_member(reply, group->consumers(), [&](View name, const Consumer& consumer) {
    reply.fields("name", name, "pending", group->pending().count_of(consumer.number),  //
                 "idle", since(consumer.seen_at), "inactive", since(consumer.active_at));
  }));
}

}  // namespace

void declare_info_commands(const Registry::Group& group) {
  group.add_container("XINFO", "Describes streams, groups and consumers.");
  group.add<info_stream>({"XINFO STREAM", "key [FULL [COUNT count]]", "Describes a stream."});
  group.add<info_groups>({"XINFO GROUPS", "key", "Describes a stream's groups, and how far each lags."});
  group.add<info_consumers>({"XINFO CONSUMERS", "key group", "Describes a group's consumers."});
}

}  // namespace millrace::streams
