#pragma once

#include "broker/commands/command.h"

// The errors that several commands share.
namespace millrace::streams {

/// For a stream that is known to exist.
[[noreturn]] void refuse_missing_group(View key, View group);
[[noreturn]] void refuse_missing_key_or_group(View key, View group, View context = {});
[[noreturn]] void refuse_subcommand_syntax(const Call& call);
[[noreturn]] void refuse_missing_policy(View group);

}  // namespace millrace::streams
