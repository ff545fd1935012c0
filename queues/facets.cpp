#include "broker/keyspace/inspection.h"
#include "broker/keyspace/neutral.h"
#include "broker/keyspace/queueing.h"
#include "queues/commands.h"
#include "queues/effects.h"

namespace millrace::queues {
namespace {

View encoding(const Value& value) {
  constexpr size_t max_listpack_bytes = 8 * kib;
  constexpr size_t overhead_per_element = 2;
  const Tree& elements = content_of<List>(value).elements;
  return elements.bytes() + elements.size() * overhead_per_element < max_listpack_bytes ? "listpack" : "quicklist";
}

size_t memory(const Value& value) { return sizeof(List) + memory_of(content_of<List>(value).elements); }

Backlog backlog(const Value& value) {
  const Tree& elements = content_of<List>(value).elements;
  return {elements.size(), elements.bytes()};
}

neutral::List describe(const List& list, neutral::Arena& /*arena*/) {
  neutral::List form;
  form.elements.reserve(list.size());
  for (auto at = list.elements.seek(0); at.valid(); at.next()) form.elements.push_back(*at);
  return form;
}

void build(const neutral::List& form, const Write<List>& list) {
  for (const View element : form.elements) list.emit(Push{End::right, element});
}

}  // namespace

void add_facets(Registry& registry) {
  registry.add_facet(type_of<List>, Inspection{encoding, memory});
  registry.add_facet(type_of<List>, Queueing{.backlog = backlog});
  registry.add_facet(type_of<List>, neutral::conversion<List, neutral::List, describe, build>());
}

}  // namespace millrace::queues
