#pragma once

#include "broker/keyspace/catalog.h"
#include "broker/store/page.h"

// Slots arrive through the target's own log, so its followers, snapshots and recovery need to know nothing of moves.
namespace millrace::cluster {

/// A group's part in one move.
struct Passage {
  uint64_t map_token = 0;
  uint64_t move = 0;  // Zero for none.
  Bytes slots;        // As `spell_slots` gives them.
  /// For the target: all the data is there.
  bool is_whole = false;

  explicit operator bool() const { return move != 0; }
  bool is_of(uint64_t token, uint64_t id) const { return map_token == token && move == id; }
  bool operator==(const Passage&) const = default;
  void serialize(auto& archive) { archive(map_token, move, slots, is_whole); }
};

/// The slots that a group has keys of but does not serve. Being in the log, it binds every later leader.
struct Passages {
  static constexpr uint8_t type_id = 11;
  static constexpr View type_name = "passages";
  static constexpr EventClass event_class = EventClass::generic;

  /// From the moment that the source stops serving them, until it has deleted them or has them back.
  Passage leaving;
  /// From the first key, until the target owns them or has deleted them.
  Passage arriving;

  bool operator==(const Passages&) const = default;
  bool vanishes() const { return !leaving && !arriving; }
  void save(Writer& writer) const { writer(leaving, arriving); }
  void load(Reader& reader) { reader(leaving, arriving); }
};

struct NotePassages {
  static constexpr uint8_t id = 151;
  Passage leaving;
  Passage arriving;

  void apply(Passages& passages) const { passages = {leaving, arriving}; }
  void serialize(auto& archive) { archive(leaving, arriving); }
};

/// The pages of a value that is arriving. They spill and go into snapshots as any others do.
struct StagedPages {
  static constexpr uint8_t type_id = 12;
  static constexpr View type_name = "staged-pages";
  static constexpr EventClass event_class = EventClass::generic;

  std::vector<Ref<Page>> pages;

  static bool vanishes() { return false; }
  void save(Writer& writer) const;
  void load(Reader& reader);
};

constexpr View staged_pages_key = "pages";

struct StagePage {
  static constexpr uint8_t id = 152;
  View page;  // As `Page::save_whole` writes it.

  void apply(StagedPages& staged) const;
  void serialize(auto& archive) { archive(page); }
};

/// Makes a value of the staged pages, as a snapshot's index would of those in extents.
struct PlaceValue {
  static constexpr uint8_t id = 153;
  uint8_t type = 0;
  Millis expiry = never;
  View index;  // What the value saves, with each page's place among the staged ones as its offset.

  void apply(Keyspace& keyspace, const KeyName& key, const Catalog& catalog) const;
  void serialize(auto& archive) { archive(type, expiry, index); }
};

void register_shard_effects(Catalog& catalog);
const Passages& passages_in(const Keyspace& keyspace);
void note_passages(Keyspace& keyspace, const Passages& passages);
/// Drops what is staged, if anything is.
void drop_staged_pages(Keyspace& keyspace);

}  // namespace millrace::cluster
