#pragma once

#include "persistence/rdb/format.h"
#include "persistence/rdb/input.h"

namespace millrace {
class Registry;
}

// One value, without its type byte: a file has the key between the two.
namespace millrace::rdb {

/// Gives a sound form, or throws CorruptData or TooLarge. `version` is that of the payload or file.
neutral::Form take_value(Input& input, ValueKind kind, uint16_t version);
/// Whether it is a collection that cannot exist for lack of elements. Only an input that splits values gives one.
bool is_void(const neutral::Form& form);
/// The part of `take_value` for all the kinds of stream.
neutral::Stream take_stream(Input& input, ValueKind kind);

struct Encoding {
  ValueKind kind;
  uint16_t version;  // The oldest that has this kind, and DUMP.
};

/// The oldest and plainest that loses nothing of the form.
Encoding choose_encoding(const neutral::Form& form);
/// `kind` must be the chosen one.
void put_value(Bytes& output, const neutral::Form& form, ValueKind kind);

/// What must be known of all the pieces of a value before the first is written.
struct Outline {
  size_t items = 0;  // A stream's are its nodes.
  size_t entries = 0;
  neutral::Stream::Id first_id;
  Millis earliest_expiry = never;

  void add(const neutral::Form& piece);
};

/// A value is its head, the body of each piece, and the tail of the last.
void put_head(Bytes& output, ValueKind kind, const Outline& outline);
void put_body(Bytes& output, const neutral::Form& piece, ValueKind kind, const Outline& outline);
void put_tail(Bytes& output, const neutral::Form& last_piece, ValueKind kind, const Outline& outline);

void put_length(Bytes& output, uint64_t length);
void put_string(Bytes& output, View bytes);

/// Removes a payload's version and checksum, and returns the first. Refuses if either is wrong.
uint16_t take_footer(View& payload);
/// Throws CorruptData if no type takes such a form.
const neutral::Conversion& conversion_for(const Registry& registry, const neutral::Form& form);

}  // namespace millrace::rdb
