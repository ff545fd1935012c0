#include "streams/references.h"

#include "streams/commands.h"
#include "streams/open_group.h"

namespace millrace::streams {
namespace {

enum class Removal : int8_t { absent = -1, deleted = 1, still_needed = 2 };

/// The `[KEEPREF|DELREF|ACKED] IDS count id [id ...]` of XDELEX and XACKDEL, in any order. It is parsed only once the
/// key's type is known, and its ids only once there is something to look them up in, as Redis does it.
struct Removals {
  static constexpr Shape shape{.words = 3, .variable = true};
  Words words;

  static Removals parse(Arguments& arguments) { return {arguments.take<Words>()}; }

  /// Replies with what `remove(id, references)` gives for each id, or that all are absent unless `possible`.
  void run(Call& call, bool possible, auto remove) const {
    std::optional<References> references;
    Words id_words;
    for (Arguments arguments{call, words}; !arguments.empty();) {
      if (accept_references(arguments, references)) continue;
      if (arguments.size() < 2 || !arguments.accept("IDS")) refuse_syntax();
      const size_t count = arguments.take_integer(1, INT64_MAX, "ERR Number of IDs must be a positive integer");
      if (count > arguments.size()) refuse("ERR The `numids` parameter must match the number of arguments");
      id_words = arguments.take_words(count);
    }

    const auto ids = to_ids(possible ? id_words : Words{});
    call.reply.array(id_words.size());
    for (size_t i = 0; i < id_words.size(); ++i) {
      const Removal outcome = possible ? remove(ids[i], references.value_or(References::keep)) : Removal::absent;
      call.reply.integer(static_cast<int>(outcome));
    }
  }
};

Removal remove_entry(Engine& engine, const Write<Stream>& stream, Id id, References references) {
  if (references == References::respect && is_needed(stream.get(), id)) return Removal::still_needed;
  const bool exists = stream->find(id).has_value();
  if (exists) stream.emit(Delete{id});
  if (references == References::remove) {
    Holders holders;
    stream->groups.for_each([&](View name, const Group& group) {
      if (group.pending().contains(id)) holders.emplace_back(name, std::vector{id});
    });
    drop_references(engine, stream, holders);
  }
  return exists ? Removal::deleted : Removal::absent;
}

Replied xdelex(Call& call, const Write<Stream>& stream, Removals removals) {
  removals.run(call, stream.exists(),
               [&](Id id, References references) { return remove_entry(call.engine, stream, id, references); });
  return {};
}

Replied xackdel(Call& call, const Write<Stream>& stream, View group_name, Removals removals) {
  const OpenGroup group{call.engine, stream, group_name};
  removals.run(call, group.exists(), [&](Id id, References references) {
    if (!group.acknowledge(id)) return Removal::absent;
    // The entry may have gone before, or with the acknowledgement.
    const Removal outcome = remove_entry(call.engine, stream, id, references);
    return outcome == Removal::absent ? Removal::deleted : outcome;
  });
  return {};
}

}  // namespace

bool accept_references(Arguments& arguments, std::optional<References>& chosen) {
  if (chosen) return false;
  if (arguments.accept("KEEPREF")) {
    chosen = References::keep;
  } else if (arguments.accept("DELREF")) {
    chosen = References::remove;
  } else if (arguments.accept("ACKED")) {
    chosen = References::respect;
  }
  return chosen.has_value();
}

bool is_needed(const Stream& stream, Id id) {
  bool needed = false;
  stream.groups.for_each_unordered([&](const Group& group) { needed = needed || group.needs(id); });
  return needed;
}

void drop_references(Engine& engine, const Write<Stream>& stream, const Holders& holders) {
  for (const auto& [name, ids] : holders) {
    const OpenGroup group{engine, stream, name};
    for (const Id id : ids) group.acknowledge(id);
  }
}

void declare_removal_commands(const Registry::Group& group) {
  group.add<xdelex>({"XDELEX", "key [KEEPREF|DELREF|ACKED] IDS count id [id ...]",
                     "Removes entries by id, with a say over the groups that need them.", Flags::fast | Flags::blind});
  group.add<xackdel>({"XACKDEL", "key group [KEEPREF|DELREF|ACKED] IDS count id [id ...]",
                      "Acknowledges entries and removes them.", Flags::fast | Flags::takes | Flags::blind});
}

}  // namespace millrace::streams
