#pragma once

#include "broker/commands/arguments.h"
#include "broker/limits/limit.h"

namespace millrace::limits {

/// All of QLIMIT after its key.
struct Setting {
  static constexpr Shape shape{.variable = true};
  std::optional<Limit> limit;  // None for OFF.

  static Setting parse(Arguments& arguments);
};

/// The options that would set this limit.
std::vector<Bytes> words_of(const Limit& limit);

}  // namespace millrace::limits
