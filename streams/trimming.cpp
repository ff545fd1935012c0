#include "streams/trimming.h"

#include "streams/effects.h"
#include "streams/entry_effects.h"

namespace millrace::streams {
namespace {

constexpr size_t default_limit = 10'000;

size_t take_size(Arguments& arguments, View error_if_negative) {
  const auto value = arguments.take<int64_t>();
  if (value < 0) refuse(error_if_negative);
  return value;
}

void trim_with_references(Engine& engine, const Write<Stream>& stream, size_t count) {
  const IdRange doomed{stream->first_id(), Entry{stream->records().at(count - 1)}.id()};
  Holders holders;
  stream->groups.for_each([&](View name, const Group& group) {
    std::vector<Id> ids;
    group.pending().walk(doomed, std::nullopt, [&](const Pending& row) {
      if (stream->find(row.id)) ids.push_back(row.id);
      return true;
    });
    if (!ids.empty()) holders.emplace_back(name, std::move(ids));
  });
  stream.emit(Trim{count});
  drop_references(engine, stream, holders);
}

// Trims up to `most` entries that no group needs, from among those up to `last`, which every group has read.
size_t prune_unneeded(const Write<Stream>& stream, size_t most, Id last) {
  Spared& spared = stream.volatile_state().spared;
  std::vector<Id> unneeded;
  while (unneeded.size() < most) {
    const std::optional<Id> id = spared.take_released(last);
    if (!id) break;
    if (stream->find(*id) && !is_needed(stream.get(), *id)) unneeded.push_back(*id);
  }
  const IdRange unseen = IdRange::after(spared.through());
  for (auto at = seek(stream->records(), unseen.first); unneeded.size() < most && is_within(at, unseen); at.next()) {
    const Id id = Entry{*at}.id();
    if (id > last) break;
    if (!is_needed(stream.get(), id)) unneeded.push_back(id);
    spared.extend_to(id);
  }
  for (const Id id : unneeded) stream.emit(Prune{id});
  return unneeded.size();
}

// Trims up to `most` of the entries up to `last`, oldest first, and passes over those that a group needs.
size_t trim_acknowledged(const Write<Stream>& stream, size_t most, Id last) {
  size_t oldest = most;  // These need no look each.
  stream->groups.for_each_unordered([&](const Group& group) {
    oldest = std::min(oldest, stream->count_before(group.first_needed()));
    last = std::min(last, group.progress.last_delivered);
  });
  if (oldest > 0) stream.emit(Trim{oldest});
  return oldest == most ? most : oldest + prune_unneeded(stream, most - oldest, last);
}

}  // namespace

Trimming Trimming::parse(Arguments& arguments) {
  Trimming trimming;
  while (!arguments.empty()) {
    if (!trimming.accept(arguments)) refuse_syntax();
  }
  if (trimming.strategy_ == Strategy::none && trimming.limit_ == 0) {
    refuse("ERR syntax error, XTRIM must be called with a trimming strategy");
  }
  trimming.check();
  return trimming;
}

bool Trimming::accept(Arguments& arguments) {
  if (accept_references(arguments, references_)) return true;
  if (arguments.size() < 2) return false;
  if (arguments.accept("MAXLEN")) {
    start(Strategy::max_length, arguments);
    max_length_ = take_size(arguments, "ERR The MAXLEN argument must be >= 0.");
  } else if (arguments.accept("MINID")) {
    start(Strategy::min_id, arguments);
    min_id_ = arguments.take<Id>();
  } else if (arguments.accept("LIMIT")) {
    limit_ = take_size(arguments, "ERR The LIMIT argument must be >= 0.");
  } else {
    return false;
  }
  return true;
}

void Trimming::start(Strategy strategy, Arguments& arguments) {
  if (strategy_ != Strategy::none) {
    refuse("ERR syntax error, MAXLEN and MINID options at the same time are not compatible");
  }
  strategy_ = strategy;
  approximate_ = arguments.size() > 1 && !arguments.accept("=") && arguments.accept("~");
}

void Trimming::check() const {
  if (!limit_ || approximate_) return;
  if (strategy_ == Strategy::none && *limit_ > 0) {
    refuse("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy");
  }
  refuse("ERR syntax error, LIMIT cannot be used without the special ~ option");
}

size_t Trimming::count_to_remove(const Stream& stream) const {
  const size_t size = stream.size();
  const size_t excess =
      strategy_ == Strategy::min_id ? stream.count_before(min_id_) : size - std::min(size, max_length_);
  if (!approximate_ || excess == 0) return excess;

  const size_t limit = limit_ == 0 ? SIZE_MAX : limit_.value_or(default_limit);
  // Redis goes entry by entry when it minds the groups, and so is exact.
  if (references_.value_or(References::keep) != References::keep) return std::min(excess, limit);
  if (excess == size && size <= limit) return size;
  const size_t chunk = stream.chunk_size();
  // Chunks are counted from the first entry ever added, so the oldest may be partly gone. Chunks of large entries
  // vary with their mean size, and so have no fixed places.
  const size_t gone = chunk < Stream::max_chunk_entries ? 0 : (stream.history.entries_added - size) % chunk;
  if (gone + excess < chunk) return 0;
  // A limit below one chunk must still make headway, or the stream would grow for ever.
  return std::min((gone + excess) / chunk * chunk - gone, limit < chunk ? limit : limit / chunk * chunk);
}

size_t Trimming::run(Engine& engine, const Write<Stream>& stream) const {
  const size_t count = count_to_remove(stream.get());
  if (count == 0) return 0;
  if (references_ == References::respect) {
    return trim_acknowledged(stream, count, strategy_ == Strategy::min_id ? min_id_.previous() : Id::max());
  }
  if (references_ == References::remove) {
    trim_with_references(engine, stream, count);
  } else {
    stream.emit(Trim{count});
  }
  return count;
}

}  // namespace millrace::streams
