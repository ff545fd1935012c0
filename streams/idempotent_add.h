#pragma once

#include "broker/commands/arguments.h"
#include "streams/stream.h"

namespace millrace::streams {

/// The `IDMP producer message|IDMPAUTO producer` of XADD.
class TokenOption {
 public:
  /// Takes the next option if it is one of these.
  bool accept(Arguments& arguments);
  /// Call it once the entry's fields are known: IDMPAUTO names a message by them, in any order.
  void complete(Words fields);

  bool given() const { return !producer_.empty(); }
  Token token() const { return {producer_, message_.empty() ? bytes_of(fingerprint_) : message_}; }

  /// The id that the message got when it was first sent, if the stream remembers it. It counts as a duplicate.
  std::optional<Id> recognise(Engine& engine, const Write<Stream>& stream) const;

 private:
  View producer_;
  View message_;
  std::array<uint64_t, 2> fingerprint_{};
};

/// Forgets a few dozen of the tokens whose time is up.
void expire_tokens(Engine& engine, const Write<Stream>& stream);

}  // namespace millrace::streams
