#include "broker/keyspace/inspection.h"
#include "broker/keyspace/neutral.h"
#include "streams/commands.h"
#include "streams/effects.h"
#include "streams/entry_effects.h"

namespace millrace::streams {
namespace {

using Form = neutral::Stream;

Form::Id convert(Id id) { return {id.millis, id.sequence}; }
Id convert(Form::Id id) { return {id.millis, id.sequence}; }

View encoding(const Value& /*value*/) { return "stream"; }

size_t memory(const Value& value) {
  // A pending entry has a row, and its id again under its owner.
  constexpr size_t pending_size = Page::footprint(2, 2 * Id::packed_size + sizeof(Millis));
  const auto& stream = content_of<Stream>(value);
  size_t bytes = sizeof(Stream) + memory_of(stream.records()) + stream.idempotency.memory();
  stream.groups.for_each([&](View name, const Group& group) {
    bytes += sizeof(Group) + name.size() + group.pending().size() * pending_size +
             group.consumers().size() * (sizeof(Consumer) + sizeof(Bytes));
  });
  return bytes;
}

Form::Entry describe_entry(Entry entry) {
  const auto words = entry.words();
  return {convert(entry.id()), {words.begin(), words.end()}};
}

Form::Group describe_group(View name, const Group& group) {
  Form::Group form{name, convert(group.progress.last_delivered), group.progress.entries_read};
  group.consumers().for_each([&](View consumer_name, const Consumer& consumer) {
    form.consumers.push_back({consumer_name, consumer.seen_at, consumer.active_at});
    group.pending().walk({}, consumer.number, [&](const Pending& row) {
      form.consumers.back().pending.push_back({convert(row.id), row.delivered_at, row.deliveries});
      return true;
    });
  });
  return form;
}

std::optional<Form::Idempotency> describe_tokens(const Idempotency& tokens) {
  if (tokens.window() == Idempotency::Window{} && tokens.counts() == Idempotency::Counts{} && tokens.tokens() == 0) {
    return std::nullopt;
  }
  Form::Idempotency form{.seconds = tokens.window().seconds,
                         .size = tokens.window().size,
                         .added = tokens.counts().added,
                         .duplicates = tokens.counts().duplicates};
  tokens.for_each([&](Token token, Id id) {
    if (form.producers.empty() || form.producers.back().name != token.producer)
      form.producers.push_back({token.producer});
    form.producers.back().messages.push_back({token.message, convert(id)});
  });
  return form;
}

Form describe(const Stream& stream, neutral::Arena& /*arena*/) {
  Form form{.last_id = convert(stream.history.last_id),
            .max_deleted = convert(stream.history.max_deleted),
            .entries_added = stream.history.entries_added,
            .idempotency = describe_tokens(stream.idempotency)};
  form.entries.reserve(stream.size());
  stream.slice({}, stream.size()).for_each([&](Entry entry) { form.entries.push_back(describe_entry(entry)); });
  stream.groups.for_each([&](View name, const Group& group) { form.groups.push_back(describe_group(name, group)); });
  return form;
}

void build_consumer(const Form::Consumer& consumer, View group, const Write<Stream>& stream) {
  const ConsumerNumber number = stream.emit(AddConsumer{group, consumer.name, consumer.seen_at});
  if (consumer.active_at != Consumer::not_yet) {
    // Marking it active marks it as seen at that time too, so the time at which it was seen comes last.
    stream.emit(MarkActive{group, consumer.name, consumer.active_at});
    stream.emit(AddConsumer{group, consumer.name, consumer.seen_at});
  }
  for (const auto& [id, delivered_at, deliveries] : consumer.pending) {
    const auto entry = stream->find(convert(id));
    stream.emit(Assign{group, {convert(id), number, delivered_at, deliveries, entry ? entry->content_size() : 0}});
  }
}

void build_tokens(const Form::Idempotency& form, const Write<Stream>& stream) {
  const Idempotency::Window window{form.seconds, form.size};
  if (window != stream->idempotency.window()) stream.emit(SetTokenWindow{window});
  for (const auto& [producer, messages] : form.producers) {
    for (const auto& [message, id] : messages) stream.emit(RememberToken{{producer, message}, convert(id)});
  }
  const Idempotency::Counts counts{form.added, form.duplicates};
  if (counts != stream->idempotency.counts()) stream.emit(SetTokenCounts{counts});
}

void build(const Form& form, const Write<Stream>& stream) {
  Bytes record;
  for (const auto& [id, words] : form.entries) {
    record.resize(Entry::packed_size(words));
    Entry::pack(record.data(), convert(id), words);
    stream.emit(Append{record});
  }
  stream.emit(SetHistory{{convert(form.last_id), form.entries_added, convert(form.max_deleted)}});
  if (form.idempotency) build_tokens(*form.idempotency, stream);
  for (const Form::Group& group : form.groups) {
    stream.emit(PlaceGroup{group.name, {convert(group.last_delivered), group.entries_read}});
    for (const Form::Consumer& consumer : group.consumers) build_consumer(consumer, group.name, stream);
  }
}

}  // namespace

void add_facets(Registry& registry) {
  registry.add_facet(type_of<Stream>, Inspection{encoding, memory});
  registry.add_facet(type_of<Stream>, neutral::conversion<Stream, Form, describe, build>());
}

}  // namespace millrace::streams
