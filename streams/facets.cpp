#include "broker/keyspace/inspection.h"
#include "streams/commands.h"
#include "streams/dead_letters.h"
#include "streams/effects.h"
#include "streams/entry_effects.h"
#include "streams/group_form.h"

namespace millrace::streams {
namespace {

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

Form describe(const Stream& stream, neutral::Arena& arena) {
  Form form{.last_id = convert(stream.history.last_id),
            .max_deleted = convert(stream.history.max_deleted),
            .entries_added = stream.history.entries_added,
            .idempotency = describe_tokens(stream.idempotency)};
  form.entries.reserve(stream.size());
  stream.slice({}, stream.size()).for_each([&](Entry entry) { form.entries.push_back(describe_entry(entry)); });
  stream.groups.for_each(
      [&](View name, const Group& group) { form.groups.push_back(describe_group(name, group, arena)); });
  return form;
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
  for (const Form::Group& group : form.groups) build_group(group, stream);
}

void check(const Form& form, Call& call, View key) {
  for (const Form::Group& group : form.groups) check_group(group, call, key);
}

void for_each_dead_key(const Value& value, const Delegations::Visitor& visit) {
  content_of<Stream>(value).groups.for_each([&](View /*name*/, const Group& group) {
    if (group.policy() != nullptr && group.policy()->dead) visit(sample_letter_to(*group.policy()->dead));
  });
}

}  // namespace

void add_facets(Registry& registry) {
  registry.add_facet(type_of<Stream>, Inspection{encoding, memory});
  registry.add_facet(type_of<Stream>, AfterCopy{line_up_copy});
  registry.add_facet(type_of<Stream>, Delegations{.for_each = for_each_dead_key, .are_copied = true});
  registry.add_facet(type_of<Stream>, neutral::conversion<Stream, Form, describe, build, check>());
}

}  // namespace millrace::streams
