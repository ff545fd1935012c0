#pragma once

#include <functional>
#include <span>

#include "broker/keyspace/key.h"
#include "broker/store/table.h"

namespace millrace {

/// The facet behind OBJECT ENCODING and MEMORY USAGE. Neither may read the whole of a large value.
struct Inspection {
  /// The name that Redis, with its default settings, gives a new value with this content.
  View (*encoding)(const Value&);
  /// An estimate, which counts pages in full even if a copy shares them.
  size_t (*memory)(const Value&);
};

/// The facet of a type that has something which COPY must not duplicate.
struct AfterCopy {
  /// Emits the effects that take it out of the copy.
  void (*strip)(Keyspace&, const KeyName& copy);
};

/// The facet of a type whose values make the broker run commands. A user who gives such a value another name must be
/// allowed to run them.
struct Delegations {
  using Visitor = std::function<void(std::span<const View> request)>;

  void (*for_each)(const Value&, const Visitor&);
  bool are_copied;
};

/// Redis keeps a set, sorted set or hash as a listpack only while each string in it is this short.
constexpr size_t max_listpack_string = 64;

inline size_t memory_of(const Tree& tree) { return Page::footprint(tree.size(), tree.bytes()); }

/// Judges by the first page or so.
inline size_t memory_of(const Table& table) {
  size_t entries = 0;
  size_t bytes = 0;
  uint64_t cursor = 0;
  do {
    cursor = table.scan(cursor, [&](View key, View value) {
      ++entries;
      bytes += varint_size(key.size()) + key.size() + value.size();
    });
  } while (cursor != 0 && entries == 0);
  return entries == 0 ? 0 : Page::footprint(entries, bytes) * table.size() / entries;
}

}  // namespace millrace
