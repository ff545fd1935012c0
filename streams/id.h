#pragma once

#include <absl/container/inlined_vector.h>

#include <array>
#include <compare>
#include <optional>
#include <span>

#include "broker/base/bytes.h"

namespace millrace {
class Arguments;
class Reply;
}  // namespace millrace

namespace millrace::streams {

/// The name of an entry, and its place in a stream. No entry has the id 0-0.
struct Id {
  static constexpr size_t packed_size = 16;

  uint64_t millis = 0;
  uint64_t sequence = 0;

  static constexpr Id max() { return {UINT64_MAX, UINT64_MAX}; }
  friend constexpr auto operator<=>(const Id&, const Id&) = default;

  /// These wrap around at the ends.
  Id next() const { return {millis + (sequence == UINT64_MAX ? 1 : 0), sequence + 1}; }
  Id previous() const { return {millis - (sequence == 0 ? 1 : 0), sequence - 1}; }

  /// The packed form sorts as ids do. Returns its end.
  char* pack(char* to) const { return put(put(to, bytes_of(big_endian(millis))), bytes_of(big_endian(sequence))); }
  static Id unpack(const char* from) {
    return {big_endian(read_as<uint64_t>(from)), big_endian(read_as<uint64_t>(from + sizeof millis))};
  }

  static Id parse(Arguments& arguments);
  void send(Reply& reply) const;
  Bytes spelling() const;
  void serialize(auto& archive) { archive(millis, sequence); }
};

/// An id as the protocol spells it.
class IdText {
 public:
  explicit IdText(Id id);
  View view() const { return {letters_.data(), size_}; }

 private:
  static constexpr size_t max_digits = 20;

  std::array<char, 2 * max_digits + 1> letters_;
  size_t size_;
};

/// Reads `millis-sequence`, or `millis` alone.
std::optional<Id> parse_id(View word, uint64_t missing_sequence = 0);
/// The same, but refuses a word that is no id.
Id to_id(View word, uint64_t missing_sequence = 0);
absl::InlinedVector<Id, 8> to_ids(std::span<const View> words);
/// Also takes `-` and `+`, for the lowest and the highest id.
Id to_id_or_extreme(View word, uint64_t missing_sequence = 0);

/// The ids from `first` to `last`, both included.
struct IdRange {
  Id first;
  Id last = Id::max();

  /// A word that starts with `(` leaves its own id out.
  static Id to_first(View word);
  static Id to_last(View word);
  static IdRange between(View start, View end) { return {to_first(start), to_last(end)}; }

  static IdRange after(Id id) { return id == Id::max() ? IdRange{Id::max(), {}} : IdRange{id.next()}; }
  bool contains(Id id) const { return first <= id && id <= last; }
};

}  // namespace millrace::streams
