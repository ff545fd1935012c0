#include <fmt/core.h>

#include "broker/engine/engine.h"
#include "streams/commands.h"
#include "streams/group_reader.h"
#include "streams/refusals.h"

namespace millrace::streams {
namespace {

/// All of XRANGE or XREVRANGE after its key.
template <Direction Way>
struct RangeRequest {
  static constexpr Shape shape{.words = 2, .variable = true};
  IdRange range;
  size_t count = SIZE_MAX;

  static RangeRequest parse(Arguments& arguments) {
    const Words ends = arguments.take_words(2);
    RangeRequest request{Way == Direction::forward ? IdRange::between(ends[0], ends[1])
                                                   : IdRange::between(ends[1], ends[0])};
    while (arguments.accept("COUNT")) request.count = std::max<int64_t>(arguments.take<int64_t>(), 0);
    return request;
  }
};

Timeout take_block_time(Arguments& arguments) {
  const int64_t millis = arguments.take_integer(INT64_MIN, INT64_MAX, "ERR timeout is not an integer or out of range");
  if (millis < 0) refuse("ERR timeout is negative");
  if (millis > never - arguments.call().engine.now()) refuse("ERR timeout is out of range");
  return {std::chrono::milliseconds{millis}};
}

/// All of XREAD or, with keys to write, of XREADGROUP.
template <class Key>
struct ReadRequest {
  static constexpr bool in_group = std::same_as<Key, Write<Stream>>;
  static constexpr Shape shape{
      .words = in_group ? 6 : 3, .variable = true, .access = Parameter<Key>::shape.access, .movable = true};

  ReadTerms terms;
  std::optional<Timeout> block;
  std::optional<View> group;
  absl::InlinedVector<Key, 2> streams;
  Words ids;  // What they mean depends on the streams.

  static ReadRequest parse(Arguments& arguments) {
    ReadRequest request;
    while (!arguments.accept("STREAMS")) request.take_option(arguments);
    if (arguments.size() % 2 != 0) {
      refuse(fmt::format("ERR Unbalanced '{}' list of streams: for each stream key an ID{} must be specified.",
                         arguments.call().command.id, in_group ? " or '>'" : ", '+', or '$'"));
    }
    do request.streams.push_back(arguments.take<Key>());
    while (request.streams.size() < arguments.size());
    request.ids = arguments.take<Words>();
    if (in_group && !request.group) refuse("ERR Missing GROUP option for XREADGROUP");
    return request;
  }

  void take_option(Arguments& arguments) {
    if (arguments.accept("GROUP")) {
      group = arguments.take();
      terms.consumer = arguments.take();
      require_group_read("GROUP");
    } else if (arguments.size() > 1 && arguments.accept("CLAIM")) {
      require_group_read("CLAIM");
      terms.claim_after =
          arguments.take_integer(INT64_MIN, INT64_MAX, "ERR min-idle-time is not an integer or out of range");
      if (*terms.claim_after < 0) refuse("ERR min-idle-time must be a positive integer");
    } else if (arguments.accept("COUNT")) {
      const auto wanted = arguments.take<int64_t>();
      terms.count = wanted > 0 ? wanted : SIZE_MAX;
    } else if (arguments.accept("BLOCK")) {
      block = take_block_time(arguments);
    } else if (arguments.accept("NOACK")) {
      terms.await_ack = false;
      require_group_read("NOACK");
    } else {
      refuse_syntax();
    }
  }

  static void require_group_read(View option) {
    if (!in_group)
      refuse(fmt::format("ERR The {} option is only supported by XREADGROUP. You called XREAD instead.", option));
  }
};

using PlainRead = ReadRequest<Read<Stream>>;
using GroupRead = ReadRequest<Write<Stream>>;

/// The reply to a read. It starts with the number of streams that gave something, so it is gathered first.
template <class Entries>
class Harvest {
 public:
  bool empty() const { return parts_.empty(); }
  void add(View key, const Entries& entries) { parts_.emplace_back(key, entries); }

  void send(Reply& reply) const {
    if (empty()) {
      reply.null_array();
      return;
    }
    const bool as_map = reply.protocol() == Protocol::resp3;
    as_map ? reply.map(parts_.size()) : reply.array(parts_.size());
    for (const auto& [key, entries] : parts_) {
      if (!as_map) reply.array(2);
      reply.bulk(key);
      entries.send(reply);
    }
  }

 private:
  absl::InlinedVector<std::pair<View, Entries>, 2> parts_;
};

size_t xlen(const Read<Stream>& stream) { return stream->size(); }

template <Direction Way>
void xrange(Reply& reply, const Read<Stream>& stream, const RangeRequest<Way>& request) {
  if (stream.exists() && request.count == 0) {
    reply.null_array();
  } else {
    stream->slice(request.range, request.count, Way).send(reply);
  }
}

IdRange range_to_read(const Stream& stream, View word) {
  if (word == "$") return IdRange::after(stream.history.last_id);
  if (word == "+") return {.first = stream.empty() ? Id{} : stream.last()->id()};
  if (word == ">") {
    refuse("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.");
  }
  return IdRange::after(to_id(word));
}

OrWait<Replied> xread(Reply& reply, const PlainRead& request) {
  Harvest<Slice> harvest;
  for (size_t i = 0; i < request.ids.size(); ++i) {
    const Stream& stream = request.streams[i].get();
    const Slice entries = stream.slice(range_to_read(stream, request.ids[i]), request.terms.count);
    if (!entries.empty()) harvest.add(request.streams[i].name(), entries);
  }
  if (!harvest.empty() || !request.block) {
    harvest.send(reply);
    return Replied{};
  }

  Wait wait{request.streams, *request.block};
  wait.compete = false;
  for (size_t i = 0; i < request.ids.size(); ++i) {
    const View word = request.ids[i];
    if (word == "$") wait.pinned.emplace_back(word, IdText{request.streams[i]->history.last_id}.view());
  }
  return wait;
}

/// Nothing for new entries.
std::optional<Id> start_of_history(View word) {
  if (word == ">") return std::nullopt;
  if (word == "$" || word == "+") {
    refuse(fmt::format(
        "ERR The {0} ID is meaningless in the context of XREADGROUP: you want to read the history of this consumer "
        "by specifying a proper ID, or use the > ID to get new messages. The {0} ID would just return an empty "
        "result set.",
        word));
  }
  // Redis takes the highest id to mean `>`.
  const Id id = to_id(word);
  return id == Id::max() ? std::nullopt : std::optional{id};
}

struct Source {
  GroupReader reader;
  std::optional<Id> history_after;

  Source(const OpenGroup& group, const ReadTerms& terms, View word)
      : reader{group, terms}, history_after{start_of_history(word)} {}
};

OrWait<Replied> xreadgroup(Call& call, const GroupRead& request) {
  absl::InlinedVector<Source, 1> sources;
  for (size_t i = 0; i < request.ids.size(); ++i) {
    const OpenGroup group{call.engine, request.streams[i], *request.group};
    if (!group.exists()) {
      refuse_missing_key_or_group(group.stream().name(), group.name(), " in XREADGROUP with GROUP option");
    }
    sources.emplace_back(group, request.terms, request.ids[i]);
  }

  Harvest<const GroupReader&> harvest;
  for (auto& [reader, history_after] : sources) {
    history_after ? reader.read_history(*history_after) : reader.read_new();
    if (history_after || !reader.empty()) {
      harvest.add(reader.group().stream().name(), reader);
    } else if (!call.session.is_blocked()) {
      // Any change to the stream runs a waiting read again. That is no poll, and must not undo a DELCONSUMER.
      reader.group().check_in(request.terms.consumer, call.engine.now());
    }
  }
  const bool blocks = harvest.empty() && request.block;
  if (!blocks) harvest.send(call.reply);
  for (Source& source : sources) source.reader.finish();
  if (!blocks) return Replied{};

  for (const Source& source : sources) source.reader.arrange_wakeup();
  Wait wait{request.streams, *request.block};
  wait.lane = *request.group;
  wait.compete = !request.terms.claim_after;  // Another idle time may find what this one does not.
  wait.wake_if_gone = true;
  return wait;
}

}  // namespace

void declare_read_commands(const Registry::Group& group) {
  group.add<xlen>({"XLEN", "key", "Gives the number of entries in a stream.", Flags::fast | Flags::measures});
  group.add<xrange<Direction::forward>>(
      {"XRANGE", "key start end [COUNT count]", "Gives the entries between two ids."});
  group.add<xrange<Direction::backward>>(
      {"XREVRANGE", "key end start [COUNT count]", "Gives the entries between two ids, newest first."});
  group.add<xread>({"XREAD", "[COUNT count] [BLOCK milliseconds] STREAMS key [key ...] id|$|+ [id|$|+ ...]",
                    "Gives the entries after an id in each stream, or waits for some."});
  group.add<xreadgroup>(
      {"XREADGROUP",
       "GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] [NOACK] STREAMS key [key ...] "
       "id|> [id|> ...]",
       "Takes a group's new entries or waits for some, or reads a consumer's pending entries again.",
       Flags::takes | Flags::consumes});
}

}  // namespace millrace::streams
