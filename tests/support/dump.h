#pragma once

#include <functional>

#include "tests/support/resp_text.h"

namespace millrace {
class Keyspace;
}

namespace millrace::test {

using Ask = std::function<Resp(std::initializer_list<View>)>;

/// All that a RESP2 client can read of the data, one key a line, without the times that are allowed to be lost.
Bytes dump_data(const Ask& ask);
/// One limit a line. No command lists them, so their names come from the keyspace.
Bytes dump_limits(const Ask& ask, const Keyspace& keyspace);

}  // namespace millrace::test
