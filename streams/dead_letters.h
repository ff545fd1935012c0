#pragma once

#include "streams/open_group.h"

namespace millrace::streams {

/// An entry of a dead-letter stream: the fields of the original, and then six that say where it died.
struct DeadLetter {
  Words fields;
  View stream;
  View group;
  Id id;

  /// Nothing if the words are not those of a dead letter. The result points into them.
  static std::optional<DeadLetter> parse(Words words);
};

/// Appends an entry by XADD, so that limits and events apply. Throws its CommandError. The fields must not lie in that
/// stream.
void append_entry(Engine& engine, int db, View stream, Words fields);

/// A request that takes the permissions which sending a dead letter to this stream does.
inline std::array<View, 5> sample_letter_to(View stream) { return {"XADD", stream, "*", "field", "value"}; }

/// Moves up to `limit` of a group's doomed entries to its dead-letter stream, oldest first, or discards them. Those
/// that are left stay pending, and the group's alarm comes back for them: when it is their turn, if they are held.
void send_dead_letters(const OpenGroup& group, size_t limit);

/// For the stream's alarm: has it attend to the groups whose held letters are worth another try.
void answer_summons(Engine& engine, const Write<Stream>& stream);
/// A copy does not share the places of its original in the lines.
void line_up_copy(Keyspace& keyspace, const KeyName& copy);
/// The group must have doomed entries.
Bytes hold_reason_of(const Stream& stream, View group);

}  // namespace millrace::streams
