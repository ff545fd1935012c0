#pragma once

#include "broker/commands/options.h"
#include "streams/id.h"

namespace millrace::streams {

/// The `IDS n id...` of the Q commands.
struct IdList {
  static constexpr Shape shape{.words = 3, .variable = true};
  absl::InlinedVector<Id, 8> ids;

  static IdList parse(Arguments& arguments) {
    if (!arguments.accept("IDS")) refuse("ERR expected IDS, a count and that many ids");
    const size_t count = take_option_integer(arguments, "IDS count", 1);
    if (count > arguments.size()) refuse("ERR there are fewer ids than the IDS count says");
    return {to_ids(arguments.take_words(count))};
  }
};

}  // namespace millrace::streams
