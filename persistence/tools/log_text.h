#pragma once

#include "broker/keyspace/catalog.h"
#include "persistence/manifest.h"

// What is in a data folder, as people read it.
namespace millrace::persistence {

/// In quotes and in plain ASCII, as redis-cli writes and reads it. Past `most` bytes it gives the size instead.
Bytes spell_bytes(View bytes, size_t most = SIZE_MAX);
/// ISO 8601, in UTC.
Bytes spell_time(Millis time);
Bytes spell_database(int db);
Bytes spell_point(uint64_t position, Millis time);
/// A line for each unbroken stretch of these eras. The last ends at `last`.
Bytes spell_restorable(const std::vector<Era>& eras, View last);

struct LoggedEffect : EffectHead {
  const EffectKind* kind;
  size_t offset;                  // Within the batch's effects.
  std::optional<View> other_key;  // The destination of a rename, or the source of a copy.
  Bytes fields;

  bool is_flush() const { return id == ClearDatabase::id; }
  bool is_on_whole_database() const;
};

/// Spells their fields, with no more than `most_bytes` of each, only if that is given. Throws CorruptData.
void for_each_effect(const Catalog& catalog, View effects, std::optional<size_t> most_bytes,
                     absl::FunctionRef<void(const LoggedEffect&)> visit);

}  // namespace millrace::persistence
