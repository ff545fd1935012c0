#include <absl/container/fixed_array.h>

#include "broker/engine/engine.h"
#include "broker/limits/demand.h"
#include "streams/commands.h"
#include "streams/effects.h"
#include "streams/entry_effects.h"
#include "streams/idempotent_add.h"
#include "streams/trimming.h"

namespace millrace::streams {
namespace {

constexpr size_t max_entry_size = gib;

/// The id that XADD is asked for: `*`, `millis-*` or a whole one.
struct WantedId {
  enum class Given : uint8_t { nothing, millis, all };
  Given given = Given::nothing;
  Id id;

  static WantedId parse(Arguments& arguments) {
    const View word = arguments.take();
    if (word == "*") return {};
    if (word.ends_with("-*") && word.find('-') == word.size() - 2) {
      return {Given::millis, to_id(word.substr(0, word.size() - 2))};
    }
    return {Given::all, to_id(word)};
  }

  Id choose(Id last, Engine& engine) const {
    if (last == Id::max()) refuse("ERR The stream has exhausted the last possible ID, unable to add more items");
    if (given == Given::nothing) return std::max(Id{static_cast<uint64_t>(engine.now()), 0}, last.next());
    const Id chosen = given == Given::millis && id.millis == last.millis ? Id{id.millis, last.sequence + 1} : id;
    if (chosen <= last) refuse("ERR The ID specified in XADD is equal or smaller than the target stream top item");
    return chosen;
  }
};

/// All of XADD after its key.
struct Addition {
  static constexpr Shape shape{.words = 3, .variable = true};
  bool make_stream = true;
  Trimming trimming;
  TokenOption idempotent;
  WantedId wanted;
  Words fields;
  size_t record_size = 0;

  static Addition parse(Arguments& arguments) {
    Addition addition;
    while (!arguments.empty() && arguments.peek() != "*") {
      if (arguments.accept("NOMKSTREAM")) {
        addition.make_stream = false;
      } else if (!addition.trimming.accept(arguments) && !addition.idempotent.accept(arguments)) {
        break;
      }
    }
    if (!arguments.empty()) addition.wanted = arguments.take<WantedId>();
    if (addition.idempotent.given() && addition.wanted.given != WantedId::Given::nothing) {
      refuse("ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs");
    }
    addition.trimming.check();
    addition.fields = arguments.take<Words>();
    if (addition.fields.empty() || addition.fields.size() % 2 != 0) refuse_arity(arguments.call().command.id);
    if (addition.wanted.given == WantedId::Given::all && addition.wanted.id == Id{}) {
      refuse("ERR The ID specified in XADD must be greater than 0-0");
    }
    addition.record_size = Entry::packed_size(addition.fields);
    if (addition.record_size > max_entry_size) refuse("ERR Elements are too large to be stored");
    addition.idempotent.complete(addition.fields);
    return addition;
  }
};

/// All of XSETID after its key.
struct HistoryChange {
  static constexpr Shape shape{.variable = true};
  Id last_id;
  std::optional<int64_t> entries_added;
  Id max_deleted;  // 0-0 leaves it as it is.

  static HistoryChange parse(Arguments& arguments) {
    HistoryChange change{.last_id = arguments.take<Id>()};
    while (!arguments.empty()) {
      if (arguments.accept("ENTRIESADDED")) {
        change.entries_added = arguments.take<int64_t>();
        if (*change.entries_added < 0) refuse("ERR entries_added must be positive");
      } else if (arguments.accept("MAXDELETEDID")) {
        change.max_deleted = arguments.take<Id>();
        if (change.last_id < change.max_deleted) {
          refuse("ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id");
        }
      } else {
        refuse_syntax();
      }
    }
    return change;
  }
};

std::optional<Id> xadd(Engine& engine, const Write<Stream>& stream, const Addition& addition) {
  if (!addition.make_stream && !stream.exists()) return std::nullopt;
  if (addition.idempotent.given()) {
    // A duplicate adds nothing, so it comes before anything that could refuse it.
    if (const auto original = addition.idempotent.recognise(engine, stream)) return original;
  }
  const Id id = addition.wanted.choose(stream->history.last_id, engine);
  absl::FixedArray<char, Page::max_size> record(addition.record_size);
  Entry::pack(record.data(), id, addition.fields);
  stream.emit(Append{{record.data(), record.size()}});
  if (addition.idempotent.given()) stream.emit(RememberToken{addition.idempotent.token(), id});
  addition.trimming.run(engine, stream);
  return id;
}

void xadd_demand(Demand& demand, Engine& engine, const Write<Stream>& stream, const Addition& addition) {
  if (!addition.make_stream && !stream.exists()) return;
  if (addition.idempotent.given() && stream->idempotency.find(addition.idempotent.token())) return;
  addition.wanted.choose(stream->history.last_id, engine);  // A bad id is no matter of room.
  const size_t size = addition.record_size - Id::packed_size;
  const Token token = addition.idempotent.token();
  addition.idempotent.given() ? demand.add_once(token.producer, token.message, size) : demand.add(size);
}

size_t xtrim(Engine& engine, const Write<Stream>& stream, const Trimming& trimming) {
  return trimming.run(engine, stream);
}

// The ids are parsed only once the key is known to be a stream, as Redis does it.
size_t xdel(const Write<Stream>& stream, Words words) {
  if (!stream.exists()) return 0;
  const size_t size_before = stream->size();
  for (const Id id : to_ids(words)) {
    if (stream->find(id)) stream.emit(Delete{id});
  }
  return size_before - stream->size();
}

Ok xsetid(const Write<Stream>& stream, const HistoryChange& change) {
  if (!stream.exists()) refuse("ERR no such key");
  const History& old = stream->history;
  if (change.last_id < old.max_deleted) {
    refuse("ERR The ID specified in XSETID is smaller than current max_deleted_entry_id");
  }
  if (!stream->empty() && change.last_id < stream->last()->id()) {
    refuse("ERR The ID specified in XSETID is smaller than the target stream top item");
  }
  const int64_t entries_added = change.entries_added.value_or(old.entries_added);
  if (entries_added < std::ssize(stream.get())) {
    refuse("ERR The entries_added specified in XSETID is smaller than the target stream length");
  }
  const Id max_deleted = change.max_deleted == Id{} ? old.max_deleted : change.max_deleted;
  stream.emit(SetHistory{{change.last_id, entries_added, max_deleted}});
  return {};
}

}  // namespace

void declare_entry_commands(const Registry::Group& group) {
  using enum Flags;
  group.add<xadd, xadd_demand>({"XADD",
                                "key [NOMKSTREAM] [KEEPREF|DELREF|ACKED] [IDMP producer message|IDMPAUTO producer] "
                                "[MAXLEN|MINID [=|~] threshold [LIMIT count]] *|id field value [field value ...]",
                                "Adds an entry at the end of a stream.", fast | grows | blind});
  group.add<xtrim>({"XTRIM", "key MAXLEN|MINID [=|~] threshold [LIMIT count] [KEEPREF|DELREF|ACKED]",
                    "Removes a stream's oldest entries.", blind});
  group.add<xdel>({"XDEL", "key id [id ...]", "Removes entries by id.", fast | takes | blind});
  group.add<xsetid>({"XSETID", "key last-id [ENTRIESADDED count] [MAXDELETEDID id]",
                     "Sets a stream's last id and counters.", fast | grows | blind});
}

}  // namespace millrace::streams
