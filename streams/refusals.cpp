#include "streams/refusals.h"

#include <fmt/core.h>

#include "broker/base/errors.h"

namespace millrace::streams {

void refuse_missing_group(View key, View group) {
  refuse(fmt::format("NOGROUP No such consumer group '{}' for key name '{}'", group, key));
}

void refuse_missing_key_or_group(View key, View group, View context) {
  refuse(fmt::format("NOGROUP No such key '{}' or consumer group '{}'{}", key, group, context));
}

void refuse_subcommand_syntax(const Call& call) {
  refuse(fmt::format("ERR unknown subcommand or wrong number of arguments for '{}'. Try {} HELP.", call.words[1],
                     call.command.parent->declaration.name));
}

void refuse_missing_policy(View group) {
  refuse(fmt::format("ERR consumer group '{}' has no policy: set one with QPOLICY", group));
}

}  // namespace millrace::streams
