#pragma once

#include <algorithm>

#include "broker/base/text.h"
#include "server/moving/destination.h"

namespace millrace::moving {

inline bool is_any_of(View word, std::initializer_list<View> keywords) {
  return std::ranges::any_of(keywords, [&](View keyword) { return is_keyword(word, keyword); });
}

/// Redis logs some commands on streams in forms that it would refuse from a client, or that leave out part of what they
/// did. This runs such a command and returns true, or returns false for any other. Throws CommandError.
bool replay_stream_command(Destination& destination, int db, Words words);

}  // namespace millrace::moving
